#pragma once

#include <bit>
#include <cstdint>

namespace opsweep::opencl {

/// A kernel argument for cl_kernels/divisor.cl: Granlund and Montgomery's multiplier, less its leading bit.
struct Divisor {
  Divisor() = default;
  /// From 1 to 2^31.
  explicit Divisor(std::uint64_t by)
      : value(static_cast<std::uint32_t>(by)),
        multiplier(static_cast<std::uint32_t>(((std::bit_ceil(by) - by) << 32U) / by + 1)),
        shift(static_cast<std::uint32_t>(std::bit_width(by - 1))) {}

  std::uint32_t value = 1;
  std::uint32_t multiplier = 1;
  std::uint32_t shift = 0;
};

}  // namespace opsweep::opencl
