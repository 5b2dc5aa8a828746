// Which tensors opsweep's own kernels read or write through their strides. Any other gets a dense copy.
#pragma once

#include <opsweep/ops/attention.h>
#include <opsweep/ops/transpose.h>

#include "core/problem.h"

namespace opsweep::ops {

/// A transpose is what makes those copies. A cache of keys or values is too large to copy for each token.
inline bool is_used_in_place(const Problem& problem, std::size_t tensor) {
  if (problem.operation.name == Transpose::op_name) return true;
  return problem.operation.name == Attention::op_name && (tensor == 1 || tensor == 2) &&
         problem.strides_of(tensor).back() == 1;
}

}  // namespace opsweep::ops
