#pragma once

#include "harness/cases/recipe.h"

namespace opsweep::datasets {

/// Fills weights that are codes with scales, and the inputs that hold those scales, for a matmul of floats. Their real
/// values follow `fill` as far as a format allows.
void fill_scaled_weights(const Params& params, const Fill& fill, std::vector<HostTensor>& inputs);

}  // namespace opsweep::datasets
