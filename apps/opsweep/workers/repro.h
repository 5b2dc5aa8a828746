#pragma once

#include "select/sweep_case.h"
#include "workers/settings.h"

namespace opsweep {

/// How this program was started, as a shell word: a wrapper script sets OPSWEEP_COMMAND to its own name.
std::string program_word();

/// Gives each result what comes from its case: the id, the parameters, and unless it passed, a repro command.
void describe_results(const SweepCase& one, const Settings& settings, std::vector<Result>& results);

}  // namespace opsweep
