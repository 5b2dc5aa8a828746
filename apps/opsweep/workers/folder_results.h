// The results that a vector folder settles by itself, with no reference: a case that it did not compute, and one that
// brings its own expected values and bounds.
#pragma once

#include "select/sweep_case.h"
#include "workers/settings.h"

namespace opsweep {

/// Empty if the case must go through the pipeline.
std::vector<Result> results_settled_by_folder(const SweepCase& one, const Settings& settings);

/// Gives a result that passed the times that the folder has for it, if any.
void add_stored_times(const SweepCase& one, Result& result);

}  // namespace opsweep
