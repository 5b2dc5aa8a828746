#pragma once

#include "select/selection.h"
#include "workers/settings.h"

namespace opsweep {

/// For `selftest`: prints how many of the selected cases, with their probes, reject every slip, and lists the others.
/// It tries the arithmetic of `settings`, or else every usual one.
void list_blind_cases(const SelectionOptions& options, const Settings& settings);

}  // namespace opsweep
