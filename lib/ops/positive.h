#pragma once

#include <cmath>

#include "core/check.h"

namespace opsweep::ops {

inline void check_positive(float value, std::string_view name) {
  require(std::isfinite(value) && value > 0, "{} is {}; it must be finite and positive", name, value);
}

}  // namespace opsweep::ops
