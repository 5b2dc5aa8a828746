#pragma once

#include "harness/verdict/tally.h"

namespace opsweep {

/// Computes the reference once, and gives a tally for each of `outputs`.
std::vector<Tally> tally_outputs(const Operation& operation, const std::vector<TensorInfo>& inputs,
                                 const std::vector<const void*>& data, const std::vector<const void*>& outputs,
                                 const ReferenceOptions& options);

/// Sets the status, the error figures and the reason.
void apply_verdict(const Tally& tally, const TensorInfo& output, Result& result);

}  // namespace opsweep
