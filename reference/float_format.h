// The float formats that a kernel may compute in. Not all of them are types that a tensor can have.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace opsweep::reference {

struct FloatFormat {
  double rounding;  ///< The relative error of rounding to nearest: 2 to the power of minus the significand's bits.
  double smallest_normal;
  double highest;

  /// Half the gap between the values that lie around x.
  [[nodiscard]] double half_ulp(double x) const {
    constexpr std::uint64_t exponent_bits = 0x7FFULL << 52U;
    const double normal = std::max(std::abs(x), smallest_normal);
    return std::bit_cast<double>(std::bit_cast<std::uint64_t>(normal) & exponent_bits) * rounding;
  }

  /// For a finite x. It does not overflow.
  [[nodiscard]] double nearest(double x) const {
    const double ulp = 2 * half_ulp(x);
    return std::rint(x / ulp) * ulp;
  }
};

inline constexpr FloatFormat f32_format{0x1p-24, 0x1p-126, 0x1.fffffep127};
inline constexpr FloatFormat tf32_format{0x1p-11, 0x1p-126, 0x1.ffcp127};
inline constexpr FloatFormat f16_format{0x1p-11, 0x1p-14, 65504};
inline constexpr FloatFormat bf16_format{0x1p-8, 0x1p-126, 0x1.fep127};

/// The largest power of two that a finite x is a multiple of. For 0 it is infinite.
inline double quantum_of(double x) {
  if (x == 0) return HUGE_VAL;
  const auto bits = std::bit_cast<std::uint64_t>(std::abs(x));
  const bool power_of_two = bits << 12U == 0;
  return std::abs(x) - (power_of_two ? 0 : std::bit_cast<double>(bits & (bits - 1)));
}

}  // namespace opsweep::reference
