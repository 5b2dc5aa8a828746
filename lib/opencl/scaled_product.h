#pragma once

#include "opencl/plan.h"

namespace opsweep::opencl {

/// The matmul of floats by weights of another type.
Choices scaled_product(const Problem& problem, const Limits& limits);

}  // namespace opsweep::opencl
