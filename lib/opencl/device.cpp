// Finding a device, and the backend on it.
#include <algorithm>
#include <cctype>

#include "core/check.h"
#include "core/queue_device.h"
#include "opencl/element_types.h"
#include "opencl/open.h"
#include "opencl/queue.h"
#include "operator_list.h"
#include "ops/views.h"

namespace opsweep::opencl {

#define OPSWEEP_DECLARE(name) Choices name(const Problem&, const Limits&);
OPSWEEP_CL_OPERATORS(OPSWEEP_DECLARE)

namespace {

/// Kernels index with 32 bits, and may look a work-group's reach past the end before they stop.
constexpr std::size_t max_elements = (1U << 31U) - (1U << 24U);

Choices choices_for(const Problem& problem, const Limits& limits) {
  for (std::size_t i = 0; i <= problem.inputs.size(); ++i) {
    const std::size_t elements = extent_bytes({problem.tensor(i).shape, DataType::qasymm8}, problem.strides[i]);
    if (elements > max_elements) {
      throw Unsupported(fmt::format("a tensor has {} elements; the OpenCL kernels take {}", elements, max_elements));
    }
  }
#define OPSWEEP_ENTRY(op) \
  if (problem.operation.name == #op) return op(problem, limits);
  OPSWEEP_CL_OPERATORS(OPSWEEP_ENTRY)
  return {};
}

/// What the kernels need and `device` lacks; empty if nothing. A device of the full profile has all of these.
std::string_view missing_feature(const cl::Device& device) {
  if (device.getInfo<CL_DEVICE_PROFILE>() != "EMBEDDED_PROFILE") return {};
  if (device.getInfo<CL_DEVICE_EXTENSIONS>().find("cles_khr_int64") == std::string::npos) {
    return "64-bit integers (cles_khr_int64)";
  }
  if (device.getInfo<CL_DEVICE_COMPILER_AVAILABLE>() == CL_FALSE) return "a compiler";
  const cl_device_fp_config floats = device.getInfo<CL_DEVICE_SINGLE_FP_CONFIG>();
  if ((floats & CL_FP_INF_NAN) == 0) return "infinity and NaN (CL_FP_INF_NAN)";
  return (floats & CL_FP_ROUND_TO_NEAREST) == 0 ? "rounding to nearest (CL_FP_ROUND_TO_NEAREST)" : "";
}

class OpenClDevice final : public QueueDevice {
 public:
  OpenClDevice(const cl::CommandQueue& queue, const BackendOptions& options) : queue_(queue, options.cl_source_dir) {
    const cl::Device& device = queue_.device;
    const std::string platform = cl::Platform(device.getInfo<CL_DEVICE_PLATFORM>()).getInfo<CL_PLATFORM_NAME>();
    info = {.name = "cl",
            .device = device.getInfo<CL_DEVICE_NAME>(),
            .driver = platform + " " + device.getInfo<CL_DRIVER_VERSION>(),
            .emulated = platform == "Oclgrind",
            .memory = Memory::opencl,
            .memory_bytes = device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>()};
    info.types.assign(kernel_types.begin(), kernel_types.end());
  }

  Variants variants(const Problem& problem, std::size_t group_size) override {
    // Refused here and not on opening, since a plugin's kernels may need less.
    if (const std::string_view missing = missing_feature(queue_.device); !missing.empty()) {
      throw Unsupported(fmt::format("the OpenCL kernels need {}, which {} lacks", missing, info.device));
    }
    Variants variants;
    const auto offer = [&](const Choice& choice, const char* suffix, bool vendor) {
      variants.push_back({choice.name + suffix, [=, this] { return make_kernel(queue_, choice, vendor, group_size); },
                          [needed = choice.arithmetic] { return needed; }});
    };
    for (const Choice& choice : choices_for(problem, queue_.limits)) {
      offer(choice, "", choice.vendor_primitives);
      if (choice.vendor_primitives && choice.has_portable_form && queue_.limits.nvidia_version > 0)
        offer(choice, "_portable", false);
    }
    return variants;
  }

  [[nodiscard]] bool takes_strides(const Problem& problem, std::size_t tensor) const override {
    return ops::is_used_in_place(problem, tensor);
  }

  std::shared_ptr<void> allocate(std::size_t bytes) override {
    const auto buffer = std::make_shared<cl::Buffer>(translating([&] { return queue_.allocate(bytes); }));
    return {buffer, buffer->get()};
  }

  void write(Address to, std::span<const std::byte> bytes) override {
    translating(
        [&] { queue_.commands.enqueueWriteBuffer(buffer_at(to), CL_TRUE, to.offset, bytes.size(), bytes.data()); });
  }

  void read(Address from, std::span<std::byte> bytes) override {
    translating(
        [&] { queue_.commands.enqueueReadBuffer(buffer_at(from), CL_TRUE, from.offset, bytes.size(), bytes.data()); });
  }

  void copy(Address from, Address to, std::size_t bytes) override {
    translating(
        [&] { queue_.commands.enqueueCopyBuffer(buffer_at(from), buffer_at(to), from.offset, to.offset, bytes); });
  }

  /// OpenCL cannot flush a range, so this reads through more memory than the caches hold.
  void evict(std::span<const Tensor> /*tensors*/) override {
    if (!evict_) evict_ = make_kernel(queue_, {"evict", [&](Plan& plan) { plan_eviction(plan); }}, false, 0);
    evict_({});
  }

  void finish() override {
    translating([&] { queue_.commands.finish(); });
  }

  double time(const Kernel& kernel, const Arguments& arguments) override {
    return translating([&] {
      // For a plugin that hands over no events, the markers stand in.
      cl::Event before;
      cl::Event after;
      queue_.commands.enqueueMarkerWithWaitList(nullptr, &before);
      const std::vector<cl::Event> events = record(kernel, arguments);
      queue_.commands.enqueueMarkerWithWaitList(nullptr, &after);
      queue_.commands.finish();
      const cl_ulong start = events.empty() ? before.getProfilingInfo<CL_PROFILING_COMMAND_END>()
                                            : events.front().getProfilingInfo<CL_PROFILING_COMMAND_START>();
      return static_cast<double>((events.empty() ? after : events.back()).getProfilingInfo<CL_PROFILING_COMMAND_END>() -
                                 start);
    });
  }

  [[nodiscard]] Handles handles() const override { return {queue_.context(), queue_.device(), queue_.commands()}; }

  void adopt_event(void* event) override {
    cl::Event owned(static_cast<cl_event>(event));
    if (queue_.timed) queue_.timed->push_back(std::move(owned));
  }

 private:
  static cl::Buffer buffer_at(Address address) { return cl::Buffer(static_cast<cl_mem>(address.handle), true); }

  std::vector<cl::Event> record(const Kernel& kernel, const Arguments& arguments) {
    queue_.timed.emplace();
    try {
      kernel(arguments);
    } catch (...) {
      queue_.timed.reset();
      throw;
    }
    return std::exchange(queue_.timed, std::nullopt).value_or(std::vector<cl::Event>{});
  }

  void plan_eviction(Plan& plan) const {
    // NVIDIA reports 4 MiB for an L2 of 50, so a GPU's answer alone is not trusted.
    const std::size_t reported = queue_.device.getInfo<CL_DEVICE_GLOBAL_MEM_CACHE_SIZE>();
    const std::size_t wanted = std::max<std::size_t>(2 * reported, (queue_.limits.is_cpu ? 16U : 256U) << 20U);
    const std::size_t bytes = std::bit_floor(std::min<std::size_t>({wanted, info.memory_bytes / 16, 256U << 20U}));
    const Buffer pool = plan.scratch(bytes);
    const Entry read = plan.kernel("evict.cl", "read_all", {});
    const std::size_t group = plan.group_size(read, 256);
    plan.launch(read, bytes / 16 / group, group, {pool});
  }

  Queue queue_;
  Kernel evict_;
};

std::string full_name(const cl::Device& device) {
  const cl::Platform platform(device.getInfo<CL_DEVICE_PLATFORM>());
  return fmt::format("{} ({})", device.getInfo<CL_DEVICE_NAME>(), platform.getInfo<CL_PLATFORM_NAME>());
}

struct Installed {
  std::vector<cl::Device> devices;
  std::string why_none = "no working driver is listed in /etc/OpenCL/vendors or OCL_ICD_VENDORS";
};

/// A broken platform hides none of the others.
Installed find_devices() {
  std::vector<cl::Platform> platforms;
  Installed found;
  try {
    cl::Platform::get(&platforms);
  } catch (const cl::Error&) {
    return found;
  }
  for (const cl::Platform& platform : platforms) {
    try {
      const std::string name = platform.getInfo<CL_PLATFORM_NAME>();
      found.why_none = fmt::format("the platform {} has none that works", name);
      if (name == "Portable Computing Language")
        found.why_none += " (it needs a cache folder that it can write: set POCL_CACHE_DIR)";
      std::vector<cl::Device> devices;
      platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
      for (const cl::Device& device : devices) {
        full_name(device);  // Throws if the device does not answer.
        found.devices.push_back(device);
      }
    } catch (const cl::Error&) {
      continue;
    }
  }
  return found;
}

cl::Device pick(const Installed& installed, std::string_view choice) {
  const std::vector<cl::Device>& devices = installed.devices;
  if (devices.empty()) throw Unsupported("there is no OpenCL device: " + installed.why_none);
  const auto same_letter = [](unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); };
  const auto matches = [&](std::size_t index) {
    if (choice.empty() || choice == "gpu") return (devices[index].getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_GPU) != 0;
    if (choice.size() == 1 && choice[0] >= '0' && choice[0] <= '9') return choice == std::to_string(index);
    const std::string name = full_name(devices[index]);
    return !std::ranges::search(name, choice, same_letter).empty();
  };
  for (std::size_t index = 0; index < devices.size(); ++index) {
    if (matches(index)) return devices[index];
  }
  if (choice.empty()) return devices.front();
  throw Unsupported(
      fmt::format("no OpenCL device matches \"{}\" (there are: {})", choice, comma_list(devices, full_name)));
}

}  // namespace

std::size_t device_count() { return find_devices().devices.size(); }

std::shared_ptr<detail::Device> open(std::string_view choice, const BackendOptions& options) {
  return translating([&] {
    const cl::Device device = pick(find_devices(), choice);
    return std::make_shared<OpenClDevice>(cl::CommandQueue(cl::Context(device), device, CL_QUEUE_PROFILING_ENABLE),
                                          options);
  });
}

std::shared_ptr<detail::Device> open_queue(void* queue, const BackendOptions& options) {
  require(queue != nullptr, "the OpenCL queue is null");
  return translating([&] {
    const cl::CommandQueue commands(static_cast<cl_command_queue>(queue), true);
    require((commands.getInfo<CL_QUEUE_PROPERTIES>() & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0,
            "the OpenCL queue must run its commands in order");
    return std::make_shared<OpenClDevice>(commands, options);
  });
}

}  // namespace opsweep::opencl
