#include "harness/host_tensor.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace opsweep {
namespace {

std::byte* allocate(std::size_t bytes) {
  // Huge pages spare a large tensor most of its page faults.
  constexpr std::size_t huge_page = 2U << 20U;
  const bool large = bytes >= 4 * huge_page;
  void* memory = nullptr;
  if (posix_memalign(&memory, large ? huge_page : 64, bytes) != 0) throw std::bad_alloc();
  if (large) madvise(memory, bytes, MADV_HUGEPAGE);
  return static_cast<std::byte*>(memory);
}

}  // namespace

HostTensor::HostTensor(TensorInfo info)
    : info_(std::move(info)),
      size_(info_.elements()),
      memory_(allocate(info_.bytes()), std::free),
      bytes_(memory_.get(), info_.bytes()) {}

HostTensor HostTensor::copy() const {
  HostTensor other(info_);
  std::memcpy(other.bytes_.data(), bytes_.data(), bytes_.size());
  return other;
}

bool HostTensor::same_bytes(const HostTensor& other) const {
  return this == &other || (bytes_.size() == other.bytes_.size() && !first_changed_byte(bytes_, other.bytes_));
}

std::vector<HostTensor> copies_of(const std::vector<HostTensor>& tensors) {
  std::vector<HostTensor> copies;
  copies.reserve(tensors.size());
  for (const HostTensor& tensor : tensors) copies.push_back(tensor.copy());
  return copies;
}

std::optional<std::size_t> first_changed_byte(std::span<const std::byte> wanted, std::span<const std::byte> found) {
  // Nearly always nothing has changed, which memcmp finds many times as fast.
  if (wanted.empty() || std::memcmp(wanted.data(), found.data(), wanted.size()) == 0) return std::nullopt;
  return std::ranges::mismatch(wanted, found).in1 - wanted.begin();
}

}  // namespace opsweep
