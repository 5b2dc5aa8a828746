// Runs cases in worker processes.
#pragma once

#include "select/sweep_case.h"
#include "workers/settings.h"

namespace opsweep {

struct SweepHooks {
  /// Gets all of a case's results at once, in the order that cases finish. False ends the sweep.
  std::function<bool(const SweepCase&, std::vector<Result>&)> finished;
  /// Gets each driver's log once.
  std::function<void(const std::string&)> log = [](const std::string& /*log*/) {};
  /// Called before a worker gets the case.
  std::function<void(const SweepCase&)> starting = [](const SweepCase& /*one*/) {};
};

/// False if the hook, SIGINT or SIGTERM ended it early.
bool run_sweep(const CaseSource& source, const Settings& settings, const SweepHooks& hooks);

/// The results of a few cases, in no set order.
std::vector<Result> run_cases(std::vector<SweepCase> cases, const Settings& settings);

/// The signal that interrupted a sweep, or 0.
int interruption();

}  // namespace opsweep
