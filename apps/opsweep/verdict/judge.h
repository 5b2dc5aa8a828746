#pragma once

#include "datasets/core/case.h"
#include "verdict/tally.h"

namespace opsweep {

/// Computes the reference once, and gives a tally for each of `outputs`.
std::vector<Tally> judge(const Case& valid, const std::vector<HostTensor>& inputs,
                         const std::vector<const HostTensor*>& outputs, const ReferenceOptions& options);

/// Sets the status, the error figures and the reason.
void apply_verdict(const Tally& tally, const TensorInfo& output, Result& result);

}  // namespace opsweep
