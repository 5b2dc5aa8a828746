// The parameter `clamp`: LOW:HIGH in real values, or none.
#pragma once

#include <array>
#include <optional>

#include "core/check.h"
#include "ops/codes.h"

namespace opsweep::ops {

inline void check_clamp(const std::optional<std::array<float, 2>>& clamp) {
  if (!clamp) return;
  const auto [low, high] = *clamp;
  require(low <= high, "clamp is {}:{}; it must be LOW:HIGH, with LOW at most HIGH", low, high);
}

/// The bounds as `output` stores them. Rounding keeps order, so a clamp of real values is a clamp of codes.
inline std::array<float, 2> stored_clamp(const std::optional<std::array<float, 2>>& clamp, const TensorInfo& output) {
  const std::array<float, 2> bounds = clamp.value_or(std::array{-HUGE_VALF, HUGE_VALF});
  if (is_float(output.dtype)) return bounds;
  return {static_cast<float>(nearest_code(bounds[0], output)), static_cast<float>(nearest_code(bounds[1], output))};
}

}  // namespace opsweep::ops
