// The public handle on a backend's memory.
#include <bit>
#include <cstring>

#include "core/strides.h"
#include "ops/definition.h"
#include "registry/registry.h"

namespace opsweep {

using detail::Access;

namespace {

/// Programs built against release 1 fix the size of a Tensor, so its strides ride in the deleter of its pointer.
struct StridedMemory {
  std::shared_ptr<void> owner;
  Strides strides;

  void operator()(void* /*handle*/) const {}
};

Address address_of(const Tensor& tensor) { return {tensor.handle(), tensor.offset()}; }

/// All the bytes of a strided tensor, with its gaps.
std::vector<std::byte> read_extent(const Tensor& tensor) {
  std::vector<std::byte> extent(extent_bytes(tensor.info(), tensor.strides()));
  Access::device_of(tensor).read(address_of(tensor), extent);
  return extent;
}

}  // namespace

Address checked_address(const Tensor& tensor, const TensorInfo& wanted, const Strides& strides,
                        detail::Device& device) {
  if (tensor.info() != wanted) {
    throw InvalidArgument(
        fmt::format("run got a tensor of {}, but was prepared for {}", to_string(tensor.info()), to_string(wanted)));
  }
  if (tensor.strides() != strides) {
    const auto spelled = [](const Strides& one) { return one.empty() ? "none" : to_string(one, ParamKind::integers); };
    throw InvalidArgument(fmt::format("got a tensor whose strides are {}, where they must be {}",
                                      spelled(tensor.strides()), spelled(strides)));
  }
  detail::Device& owner = Access::device_of(tensor).hardware();
  const bool both_on_host = owner.info.memory == Memory::host && device.info.memory == Memory::host;
  require(both_on_host || &owner == &device.hardware(), "run on {} got a tensor of another backend", device.info.name);
  return address_of(tensor);
}

Tensor Access::tensor(TensorInfo info, std::shared_ptr<Device> device, std::shared_ptr<void> memory,
                      std::size_t offset) {
  const std::uintptr_t base = device->info.memory == Memory::host ? std::bit_cast<std::uintptr_t>(memory.get()) : 0;
  const std::size_t alignment = traits_of(info.dtype).alignment;
  require((base + offset) % alignment == 0, "a tensor of {} must start on a multiple of {} bytes", name_of(info.dtype),
          alignment);
  Tensor tensor;
  tensor.info_ = std::move(info);
  tensor.device_ = std::move(device);
  tensor.memory_ = std::move(memory);
  tensor.offset_ = offset;
  return tensor;
}

Tensor Tensor::view(TensorInfo info, std::size_t byte_offset) const {
  return strided_view(std::move(info), {}, byte_offset);
}

Tensor Tensor::strided_view(TensorInfo info, const Strides& strides, std::size_t byte_offset) const {
  ops::check_tensor(info, "the view");
  ops::check_strides(info, strides, "the view", false);
  const std::size_t room = extent_bytes(info_, this->strides());
  const std::size_t bytes = extent_bytes(info, strides);
  require(byte_offset <= room && bytes <= room - byte_offset,
          "a view of {} bytes at offset {} does not fit in {} bytes", bytes, byte_offset, room);
  const auto* own = std::get_deleter<StridedMemory>(memory_);
  std::shared_ptr<void> memory = own != nullptr ? own->owner : memory_;
  if (Strides kept = unless_dense(info.shape, strides); !kept.empty())
    memory = std::shared_ptr<void>(handle(), StridedMemory{memory, std::move(kept)});
  return Access::tensor(std::move(info), device_, std::move(memory), offset_ + byte_offset);
}

const Strides& Tensor::strides() const {
  static const Strides dense;
  const auto* own = std::get_deleter<StridedMemory>(memory_);
  return own != nullptr ? own->strides : dense;
}

void Tensor::write(std::span<const std::byte> bytes) const {
  require(bytes.size() == info_.bytes(), "cannot write {} bytes to a tensor of {}", bytes.size(), info_.bytes());
  std::vector<std::byte> extent;
  if (!strides().empty()) {
    extent = read_extent(*this);
    for_each_run(info_, strides(), [&](std::size_t dense, std::size_t strided, std::size_t count) {
      std::memcpy(&extent[strided], &bytes[dense], count);
    });
    bytes = extent;
  }
  device_->write(address_of(*this), bytes);
}

void Tensor::read(std::span<std::byte> bytes) const {
  require(bytes.size() == info_.bytes(), "cannot read {} bytes from a tensor of {}", bytes.size(), info_.bytes());
  if (strides().empty()) {
    device_->read(address_of(*this), bytes);
    return;
  }
  const std::vector<std::byte> extent = read_extent(*this);
  for_each_run(info_, strides(), [&](std::size_t dense, std::size_t strided, std::size_t count) {
    std::memcpy(&bytes[dense], &extent[strided], count);
  });
}

void Tensor::copy_from(const Tensor& source) const {
  require(source.info_.bytes() == info_.bytes(), "cannot copy {} bytes to a tensor of {}", source.info_.bytes(),
          info_.bytes());
  device_->copy(checked_address(source, source.info_, {}, *device_), checked_address(*this, info_, {}, *device_),
                info_.bytes());
}

}  // namespace opsweep
