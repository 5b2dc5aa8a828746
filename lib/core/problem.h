#pragma once

#include <opsweep/arithmetic.h>
#include <opsweep/operation.h>

namespace opsweep {

using Inputs = std::vector<TensorInfo>;

/// A validated operation with every default filled in: all that a kernel is chosen from.
struct Problem {
  Operation operation;
  Inputs inputs;
  TensorInfo output;
  std::vector<const void*> constants{};  ///< Host data or null, for each input. Valid during prepare only.
  Arithmetic allowed{};                  ///< A backend of ours offers no variant that needs more.
};

}  // namespace opsweep
