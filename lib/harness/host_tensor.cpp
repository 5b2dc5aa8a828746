#include "harness/host_tensor.h"

#include <sys/mman.h>

#include <cstdlib>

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

}  // namespace opsweep
