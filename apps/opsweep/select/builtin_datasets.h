// The files of datasets/, which the program carries inside it.
#pragma once

#include "harness/cases/dataset.h"

namespace opsweep {

/// The operator's own file, and its groups in benchmark_draws.json.
const Dataset& builtin_dataset(const OperatorKeys& op);

/// With the built-in named lists.
Dataset parse_dataset(std::string_view text);

}  // namespace opsweep
