#include "harness/runner/buffer_pool.h"

#include <bit>

namespace opsweep {

void BufferPool::allocate(const Backend& backend, std::uint64_t number, std::size_t bytes, const std::string& name) {
  if (backend.info().memory == Memory::host) {
    in_use_.emplace(number, Buffer{backend.wrap(byte_tensor(bytes), host_memory_.allocate(number, bytes, name))});
    return;
  }
  // A simulator sees a stray access only at the true end of a buffer, so there its size must be exact.
  const bool reusable = bytes <= 4U << 20U && !backend.info().emulated;
  if (reusable) bytes = std::bit_ceil(bytes);
  const auto spare = spare_on_device_.extract(bytes);
  in_use_.emplace(number, Buffer{spare ? spare.mapped() : backend.allocate(byte_tensor(bytes)), reusable});
}

void BufferPool::release(std::uint64_t number) {
  if (const auto node = in_use_.extract(number); node && node.mapped().reusable)
    spare_on_device_.emplace(node.mapped().bytes.info().bytes(), node.mapped().bytes);
  host_memory_.release(number);
}

}  // namespace opsweep
