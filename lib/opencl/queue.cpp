#include "opencl/queue.h"

#include <fmt/core.h>
#include <opsweep/error.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace opsweep::opencl {
namespace {

Limits limits_of(const cl::Device& device) {
  Limits limits{.group_size = std::bit_floor(std::min(device.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>(),
                                                      device.getInfo<CL_DEVICE_MAX_WORK_ITEM_SIZES>().front())),
                .local_bytes = device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>(),
                .compute_units = device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>(),
                .is_cpu = (device.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_GPU) == 0,
                .has_subnormals = (device.getInfo<CL_DEVICE_SINGLE_FP_CONFIG>() & CL_FP_DENORM) != 0};
  if (device.getInfo<CL_DEVICE_EXTENSIONS>().find("cl_nv_device_attribute_query") != std::string::npos) {
    limits.nvidia_version = static_cast<int>(10 * device.getInfo<CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV>() +
                                             device.getInfo<CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV>());
  }
  return limits;
}

/// NVIDIA's driver reports 48 KiB. A kernel that calls widen_target, of warpgroups.cl, can declare this much.
constexpr std::size_t hopper_local_bytes = 227U << 10U;

struct Launch {
  cl::Kernel kernel;
  cl::NDRange items;
  cl::NDRange group;
  std::vector<std::pair<unsigned, std::size_t>> tensors;  ///< Each tensor's argument position, and its TensorSlot.
};

/// Sets all arguments but the tensors when a launch is recorded, so that a run only sets those and enqueues.
class QueuePlan final : public Plan {
 public:
  QueuePlan(Queue& queue, bool vendor_primitives, std::size_t tuned_group)
      : queue_(queue), nvidia_(vendor_primitives ? queue.limits.nvidia_version : 0), tuned_group_(tuned_group) {}

  Entry kernel(std::string_view file, std::string_view name, const Defines& defines) override {
    const cl::Program& program = queue_.programs.get(file, fmt::format("{} -DNVIDIA={}", defines.text(), nvidia_));
    Entry entry{program(), std::string(name), 0};
    // NVIDIA's driver reports a limit of 256 for every kernel, but launches any group that fits in the registers.
    const std::size_t limit = queue_.limits.nvidia_version > 0
                                  ? queue_.limits.group_size
                                  : instantiate(entry).getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(queue_.device);
    entry.group_limit = std::min(queue_.limits.group_size, std::bit_floor(limit));
    return entry;
  }

  [[nodiscard]] std::size_t group_size(const Entry& entry, std::size_t preferred) const override {
    // Shuffles need whole warps.
    const std::size_t least = nvidia_ > 0 ? warp_size : 1;
    return std::min(std::max(tuned_group_ > 0 ? tuned_group_ : preferred, least), entry.group_limit);
  }

  [[nodiscard]] int nvidia_version() const override { return nvidia_; }

  Buffer scratch(std::size_t bytes) override { return {buffers_.emplace_back(queue_.allocate(bytes))()}; }

  Buffer constant(std::span<const std::byte> bytes) override { return {buffers_.emplace_back(upload(bytes))()}; }

  void launch(const Entry& entry, std::size_t groups, std::size_t group_size,
              const std::vector<Argument>& arguments) override {
    Launch launch{instantiate(entry), {groups * group_size}, {group_size}, {}};
    cl_uint position = 0;
    for (const Argument& argument : arguments) {
      if (argument.slot) {
        launch.tensors.emplace_back(position, *argument.slot);
        position += 2;  // The buffer and its offset.
      } else if (argument.bytes.empty()) {
        launch.kernel.setArg(position++, std::max<std::size_t>(argument.local_bytes, 16), nullptr);
      } else {
        launch.kernel.setArg(position++, argument.bytes.size(), argument.bytes.data());
      }
    }
    check_fit(entry, launch, groups, group_size, std::ranges::any_of(arguments, &Argument::local_bytes));
    launches_.push_back(std::move(launch));
  }

  void hoist_last_launch(const Problem& problem) override {
    std::array<cl::Buffer, max_inputs> copies;
    Arguments arguments;
    for (const auto& tensor : launches_.back().tensors) {
      const std::size_t slot = tensor.second;
      if (copies.at(slot)() != nullptr) continue;
      copies[slot] = upload({static_cast<const std::byte*>(problem.constants[slot]), problem.inputs[slot].bytes()});
      arguments.inputs[slot].handle = copies[slot]();
    }
    enqueue(launches_.back(), arguments);
    queue_.commands.finish();
    launches_.pop_back();
  }

  void run(const Arguments& arguments) {
    for (Launch& launch : launches_) enqueue(launch, arguments);
  }

 private:
  cl::Buffer upload(std::span<const std::byte> bytes) {
    cl::Buffer buffer = queue_.allocate(bytes.size());
    queue_.commands.enqueueWriteBuffer(buffer, CL_TRUE, 0, bytes.size(), bytes.data());
    return buffer;
  }

  void enqueue(Launch& launch, const Arguments& arguments) {
    for (const auto& [position, slot] : launch.tensors) {
      const Address& address = slot == output().index ? arguments.output : arguments.inputs.at(slot);
      launch.kernel.setArg(position, sizeof(cl_mem), static_cast<const void*>(&address.handle));
      launch.kernel.setArg(position + 1, cl_ulong{address.offset});
    }
    cl::Event* event = queue_.timed ? &queue_.timed->emplace_back() : nullptr;
    try {
      queue_.commands.enqueueNDRangeKernel(launch.kernel, cl::NullRange, launch.items, launch.group, nullptr, event);
    } catch (const cl::Error& error) {
      // NVIDIA's driver reports only at the launch that a group above its stated limit of 256 needs too many registers.
      if (tuned_group_ <= 256 || error.err() != CL_OUT_OF_RESOURCES) throw;
      throw Unsupported(fmt::format("a work-group of {} items does not fit on this device", tuned_group_));
    }
  }

  static cl::Kernel instantiate(const Entry& entry) {
    return {cl::Program(static_cast<cl_program>(entry.program), true), entry.name.c_str()};
  }

  void check_fit(const Entry& entry, const Launch& launch, std::size_t groups, std::size_t group_size,
                 bool has_local_arguments) const {
    const std::size_t room = nvidia_ == 90 && !has_local_arguments ? hopper_local_bytes : queue_.limits.local_bytes;
    const std::size_t local_bytes = launch.kernel.getWorkGroupInfo<CL_KERNEL_LOCAL_MEM_SIZE>(queue_.device);
    if (group_size > entry.group_limit || local_bytes > room) {
      throw Unsupported(fmt::format("{} needs {} items and {} local bytes a group, but gets {} and {} on this device",
                                    entry.name, group_size, local_bytes, entry.group_limit, room));
    }
    if (groups * group_size > UINT32_MAX) {
      throw Unsupported(fmt::format("{} needs {} items; the limit is 2^32", entry.name, groups * group_size));
    }
  }

  Queue& queue_;
  int nvidia_;
  std::size_t tuned_group_;
  std::vector<cl::Buffer> buffers_;
  std::vector<Launch> launches_;
};

}  // namespace

Queue::Queue(const cl::CommandQueue& queue, const std::string& source_dir)
    : commands(queue),
      context(queue.getInfo<CL_QUEUE_CONTEXT>()),
      device(queue.getInfo<CL_QUEUE_DEVICE>()),
      limits(limits_of(device)),
      programs(context, device, source_dir) {}

cl::Buffer Queue::allocate(std::size_t bytes) const {
  const cl_ulong most = device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>();
  if (bytes > most)
    throw Unsupported(fmt::format("needs a buffer of {} bytes; the device's largest is {}", bytes, most));
  return {context, CL_MEM_READ_WRITE, std::max<std::size_t>(bytes, 1)};
}

Kernel make_kernel(Queue& queue, const Choice& choice, bool vendor_primitives, std::size_t group_size) {
  auto plan = std::make_shared<QueuePlan>(queue, vendor_primitives, group_size);
  translating([&] { choice.plan(*plan); });
  return [plan](const Arguments& arguments) { translating([&] { plan->run(arguments); }); };
}

}  // namespace opsweep::opencl
