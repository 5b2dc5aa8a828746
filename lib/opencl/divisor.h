// The host's half of cl_kernels/divisor.cl, which divides by a multiplication and a shift.
#pragma once

#include <bit>
#include <cstdint>

namespace opsweep::opencl {

/// Granlund and Montgomery's method. The multiplier has 33 bits, so its leading 1 is left out and the kernel adds it
/// back.
struct Divisor {
  Divisor() = default;
  /// `by` is from 1 to 2^31.
  explicit Divisor(std::uint64_t by)
      : value(static_cast<std::uint32_t>(by)),
        multiplier(static_cast<std::uint32_t>(((std::bit_ceil(by) - by) << 32U) / by + 1)),
        shift(static_cast<std::uint32_t>(std::bit_width(by - 1))) {}

  std::uint32_t value = 1;
  std::uint32_t multiplier = 1;
  std::uint32_t shift = 0;
};

}  // namespace opsweep::opencl
