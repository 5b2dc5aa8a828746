// The way of one case inside a worker: inputs, each backend's output, the verdicts, the timings.
#pragma once

#include <functional>

#include "datasets/core/case.h"
#include "sweep/settings.h"

namespace opsweep {

/// What a worker is doing, so that a crash or a hang has an owner.
struct Activity {
  enum class Phase { harness, prepare, run };

  Phase phase = Phase::harness;
  std::size_t backend = 0;
  std::string variant{};  ///< Empty until the backend has chosen one.
};

class Pipeline {
 public:
  struct Hooks {
    std::function<void(const Activity&)> announce;
    /// A driver's log, with what it is the log of.
    std::function<void(const std::string& subject, const std::string& log)> log;
  };

  Pipeline(const Settings& settings, Hooks hooks);

  /// Leaves out what `skipped` names: each took a worker down before. An opsweep::Error that leaves this function
  /// is a lost device. The results lack `params` and `repro`.
  std::vector<Result> evaluate(const Case& one, const std::vector<Activity>& skipped);

 private:
  class CaseRun;

  Stage& stage(std::size_t backend);
  const Backend& backend(std::size_t index) { return stage(index).backend(); }

  const Settings& settings_;
  Hooks hooks_;
  std::vector<std::optional<Stage>> stages_;
  Stopwatch stopwatch_;
  int harness_threads_;
};

/// The folder inside --dump-failures that holds a result's tensors.
std::string dump_subfolder(const Result& result);

}  // namespace opsweep
