#pragma once

#include "opencl/plan.h"

namespace opsweep::opencl {

/// Adds the variants for NVIDIA's tensor cores to those of a matmul of floats, where they apply.
void offer_tensor_products(Choices& choices, const Problem& problem, const Limits& limits);

}  // namespace opsweep::opencl
