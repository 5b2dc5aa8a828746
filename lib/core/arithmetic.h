#pragma once

#include <cfloat>
#include <cstddef>

namespace opsweep {

constexpr std::size_t ceil_div(std::size_t value, std::size_t divisor) { return (value + divisor - 1) / divisor; }
constexpr std::size_t round_up(std::size_t value, std::size_t step) { return ceil_div(value, step) * step; }

/// A factor for a float32 kernel. It stays finite, so that 0 times it is still 0.
constexpr float finite_float(double value) {
  if (value > FLT_MAX) return FLT_MAX;
  return value < -FLT_MAX ? -FLT_MAX : static_cast<float>(value);
}

}  // namespace opsweep
