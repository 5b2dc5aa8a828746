// The files of datasets/, which the program carries inside it.
#pragma once

#include "harness/cases/dataset.h"

namespace opsweep {

/// The operator's own file, and its groups in benchmark_draws.json.
const Dataset& builtin_dataset(const OperatorKeys& op);

/// Gives an operator that was added at run time its dataset. `text` is called when that is first needed.
void register_dataset(const std::string& op, std::function<std::string()> text);

/// With the built-in named lists.
Dataset parse_dataset(std::string_view text);

}  // namespace opsweep
