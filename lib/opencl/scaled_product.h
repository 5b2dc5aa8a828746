#pragma once

#include "opencl/plan.h"

namespace opsweep::opencl {

/// matmul of floats by weights that are codes with scales, or floats of another type.
Choices scaled_product(const Problem& problem, const Limits& limits);

/// The build options of cl_kernels/weight_formats.cl. `scale_group` counts only for uint4.
Defines weight_format_defines(DataType type, std::size_t scale_group, std::size_t panel);

}  // namespace opsweep::opencl
