#pragma once

#include "neon/host.h"

namespace opsweep::cpu {

struct Target {
  std::string name;
  std::span<const VariantsFunction> operators;  ///< In the order of registry/operators.txt.
};

/// Those that were compiled and that this processor runs, best first.
const std::vector<Target>& supported_targets();

}  // namespace opsweep::cpu
