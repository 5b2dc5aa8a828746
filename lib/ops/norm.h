#pragma once

#include <opsweep/ops/norm.h>

#include "ops/definition.h"

namespace opsweep::ops {

/// An rms_norm or layer_norm problem, as its kernels see it.
struct NormTask {
  explicit NormTask(const Problem& problem);

  bool centred;  ///< The mean is taken away first, as in layer_norm.
  std::size_t lines;
  std::size_t length;
  float epsilon;
  std::size_t weights_input = 0;  ///< Its place among the inputs; 0 if there is none.
  std::size_t bias_input = 0;     ///< Likewise.
};

}  // namespace opsweep::ops
