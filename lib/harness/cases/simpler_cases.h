// The steps that `shrink` tries.
#pragma once

#include "harness/cases/case.h"

namespace opsweep {

/// Valid cases one step smaller or plainer than `one`, the smallest first. No chain of such steps is endless.
std::vector<Case> simpler_cases(const Case& one);

/// Parts of a tensor along one axis: each half, and all but the first or the last element.
std::vector<HostTensor> slices_of(const HostTensor& tensor, std::size_t axis);

}  // namespace opsweep
