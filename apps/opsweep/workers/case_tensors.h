// Connects the pipeline to the files of a sweep: vector folders, `eval`'s output and --dump-failures.
#pragma once

#include "harness/pipeline.h"
#include "select/sweep_case.h"
#include "workers/settings.h"

namespace opsweep {

/// Both arguments must outlive the result.
CaseTensors tensors_of(const SweepCase& one, const Settings& settings, int threads);

/// The folder inside --dump-failures that holds a result's tensors.
std::string dump_subfolder(const Result& result);

}  // namespace opsweep
