// Working memory for a kernel. It is allocated when the kernel is built, so that a run allocates nothing.
#pragma once

#include <cstddef>
#include <memory>

#include "core/arithmetic.h"

namespace opsweep::cpu {

/// Zeroed and aligned to a cache line.
std::shared_ptr<void> allocate_scratch(std::size_t bytes);

/// A zeroed array of `count` elements for each part of a Partition. Copies of a Scratch share its memory.
/// Each array starts on a cache line, and has at least 64 spare elements, so a tail may be stored as a whole vector.
template <class T>
class Scratch {
 public:
  Scratch(std::size_t parts, std::size_t count)
      : stride_(round_up(count, max_lanes) + max_lanes), memory_(allocate_scratch(parts * stride_ * sizeof(T))) {}

  T* operator[](std::size_t part) const { return static_cast<T*>(memory_.get()) + part * stride_; }

 private:
  static constexpr std::size_t max_lanes = 64;  ///< In any target's vector: AVX-512's, of bytes.

  std::size_t stride_;
  std::shared_ptr<void> memory_;
};

}  // namespace opsweep::cpu
