#pragma once

#include "neon/host.h"

namespace opsweep::cpu {

struct Target {
  std::string name;
  VariantsFunction variants;  ///< For any operator; none if it has no CPU kernel.
  double (*peak_rate)(DataType factors, const Host&);
};

/// Those that were compiled and that this processor runs, best first.
const std::vector<Target>& supported_targets();

}  // namespace opsweep::cpu
