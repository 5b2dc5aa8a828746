#pragma once

#include "reference/job.h"

namespace opsweep::reference {

/// matmul of floats by weights that are codes with scales: a block format, uint4, or int8 with a scale for each column.
void multiply_by_scaled_weights(const Job& job);

}  // namespace opsweep::reference
