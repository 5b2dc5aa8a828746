#pragma once

#include <opsweep/ops/gather.h>

#include "ops/definition.h"

namespace opsweep::ops {

/// A gather problem, as its kernels see it: the input is outer x length x inner, and the output outer x picks x inner.
struct GatherTask {
  explicit GatherTask(const Problem& problem);

  Lines input;
  std::size_t picks;
};

}  // namespace opsweep::ops
