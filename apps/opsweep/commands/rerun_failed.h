#pragma once

#include "commands/backend_flags.h"
#include "select/selection.h"

namespace opsweep {

/// Narrows `selection` to the cases that failed in a report. Its failing backends, seed, tolerance, variant, threads
/// and repeats stand in for flags that `invocation` does not give: without them a failure might not show again.
void select_failed(const std::string& report_path, const Invocation& invocation, SelectionOptions& selection,
                   BackendFlags& backends);

}  // namespace opsweep
