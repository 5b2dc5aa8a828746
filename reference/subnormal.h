#pragma once

#include <cmath>

namespace opsweep::reference {

/// What a device without subnormals reads. A function can magnify the difference, so a bound covers both results.
inline double flushed(double x) { return std::abs(x) < 0x1p-126 ? 0 : x; }

}  // namespace opsweep::reference
