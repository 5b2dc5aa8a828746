#pragma once

#include "select/selection.h"

namespace opsweep {

/// What a selection draws from, before its filters: single cases, then groups.
struct Candidates {
  std::vector<SweepCase> cases;
  std::vector<Group> groups;
  std::vector<const OperatorKeys*> operators;
  std::string description;
};

/// Throws UsageError.
Candidates find_candidates(const SelectionOptions& options);

}  // namespace opsweep
