// The files of datasets/, which the program carries inside it.
#pragma once

#include "harness/cases/dataset.h"

namespace opsweep {

const Dataset& builtin_dataset(const OperatorKeys& op);

/// With the built-in named lists.
Dataset parse_dataset(std::string_view text);

}  // namespace opsweep
