#pragma once

#include <opsweep/ops/requantize.h>

#include "ops/definition.h"

namespace opsweep::ops {

inline constexpr std::int32_t lowest_shift = -30;
inline constexpr std::int32_t highest_shift = 31;

/// A requantize problem, as its kernels see it.
struct RequantizeTask {
  explicit RequantizeTask(const Problem& problem);

  Requantize op;
  std::int32_t multiplier = 0;  ///< These two are 0 with per-channel values.
  std::int32_t shift = 0;
  CodeRange codes{};                  ///< min and max, saturated to the output's type.
  std::size_t multipliers_input = 0;  ///< `shifts` is the next.
};

}  // namespace opsweep::ops
