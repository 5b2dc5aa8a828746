// The operators by name: those of operators.txt, then those that were registered at run time.
#pragma once

#include "ops/definition.h"
#include "reference/job.h"

namespace opsweep {

/// All that an operator needs in order to exist. Kernels are the backends' business.
struct OperatorEntry {
  ops::Definition definition;
  std::function<void(const reference::Job&)> reference;
};

/// Throws InvalidArgument if there is none. The entry never moves.
const OperatorEntry& operator_entry(std::string_view name);

/// Throws InvalidArgument if its name is taken.
void add_operator(OperatorEntry entry);

}  // namespace opsweep
