// A dot product of floats with its bound: the errors of the accumulator and of the rounded factors together.
#pragma once

#include "reference/factors.h"
#include "reference/sums.h"

namespace opsweep::reference {

/// x . w + bias. `activations` is the spread of the tensor that x is from; only `sums=transformed` reads it.
Bounded bounded_dot(const Factors& x, const Factors& w, double bias, const Spread& activations,
                    const ErrorModel& model);

}  // namespace opsweep::reference
