#include "neon/scratch.h"

#include <sys/mman.h>

#include <cstddef>
#include <cstring>
#include <memory>
#include <new>

#include "neon/cache.h"

namespace opsweep::cpu {

std::shared_ptr<void> allocate_scratch(std::size_t bytes) {
  // Huge pages spare the TLB, and spread what should fit in the L2 cache evenly over its sets.
  constexpr std::size_t huge_page = 2U << 20U;
  const bool large = bytes >= huge_page / 2;
  const std::align_val_t alignment{large ? huge_page : cache_line_bytes};
  const std::size_t reserved = large ? round_up(bytes, huge_page) : bytes;
  void* memory = operator new(reserved, alignment);
  if (large) madvise(memory, reserved, MADV_HUGEPAGE);
  return {std::memset(memory, 0, bytes), [alignment](void* own) { operator delete(own, alignment); }};
}

}  // namespace opsweep::cpu
