#pragma once

#include <cstddef>
#include <span>

#include "core/arithmetic.h"
#include "neon/cache.h"

namespace opsweep::cpu {

/// Brings the next weights into the L2 cache, a little in each step of a loop that is busy with the present ones.
class Prefetcher {
 public:
  Prefetcher(std::span<const std::byte> bytes, std::size_t steps)
      : left_(bytes), step_bytes_(round_up(ceil_div(bytes.size(), steps), cache_line_bytes)) {}

  void step() {
    const std::size_t count = left_.size() < step_bytes_ ? left_.size() : step_bytes_;
    for (std::size_t at = 0; at < count; at += cache_line_bytes) __builtin_prefetch(&left_[at], 0, 2);
    left_ = left_.subspan(count);
  }

 private:
  std::span<const std::byte> left_;
  std::size_t step_bytes_;
};

}  // namespace opsweep::cpu
