#pragma once

#include "harness/cases/fills.h"

namespace opsweep {

/// fill_tensor for a block format. It draws the scales and the codes themselves, since quantizing random floats would
/// never give a negative scale, or most combinations of bits. `fill.range` sets only the largest magnitude.
void fill_blocks(HostTensor& tensor, const Fill& fill);

}  // namespace opsweep
