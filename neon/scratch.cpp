#include "neon/scratch.h"

#include <cstddef>
#include <cstring>
#include <memory>
#include <new>

#include "neon/cache.h"

namespace opsweep::cpu {

std::shared_ptr<void> allocate_scratch(std::size_t bytes) {
  constexpr std::align_val_t alignment{cache_line_bytes};
  return {std::memset(operator new(bytes, alignment), 0, bytes),
          [](void* memory) { operator delete(memory, alignment); }};
}

}  // namespace opsweep::cpu
