// The way of one case: inputs, each backend's output, the verdicts, the timings.
#pragma once

#include <functional>

#include "harness/cases/case.h"
#include "harness/method.h"
#include "harness/trial/thread_sweep.h"

namespace opsweep {

/// What a worker is doing, so that a crash or a hang has an owner.
struct Activity {
  enum class Phase { harness, prepare, run };

  Phase phase = Phase::harness;
  std::size_t backend = 0;
  std::string variant{};   ///< Empty until the backend has chosen one.
  int threads = 0;         ///< If not those that the user asked for.
  bool for_meets = false;  ///< The kernel has failed already, and keeps that result whatever comes of this.
};

/// Where a case's tensors come from, and who wants to see them.
struct CaseTensors {
  std::function<std::vector<HostTensor>()> inputs;
  bool seeded = true;  ///< They come from the seed, so others like them can be drawn.
  /// If set, the output was computed elsewhere, and no backend is opened. A UsageError from it fails the case.
  std::function<HostTensor()> stored_output{};
  Arithmetic stored_arithmetic{};  ///< What is declared for that output.
  std::function<void(std::size_t backend, const HostTensor& output)> computed = [](std::size_t, const HostTensor&) {};
  std::function<void(const Result&, const std::vector<HostTensor>& inputs, const HostTensor& output)> wrong =
      [](const Result&, const std::vector<HostTensor>&, const HostTensor&) {};
};

class Pipeline {
 public:
  struct Hooks {
    std::function<RunnerLink(std::size_t backend)> connect;
    std::function<void(const Activity&)> announce;
    /// A driver's log, with what it is the log of.
    std::function<void(const std::string& subject, const std::string& log)> log;
  };

  /// `threads` make inputs and references.
  Pipeline(const Method& method, std::vector<std::string> backend_names, int threads, Hooks hooks);

  /// Leaves out what `skipped` names: each took a runner down before. An opsweep::Error that leaves this function
  /// is a lost device. The results lack `params` and `repro`.
  std::vector<Result> evaluate(const Case& one, const CaseTensors& tensors, const std::vector<Activity>& skipped);

 private:
  class CaseRun;

  /// Opens the backend when it is first needed.
  Runner& runner(std::size_t backend);

  const Method& method_;
  std::vector<std::string> names_;
  Hooks hooks_;
  std::vector<std::optional<Runner>> runners_;
  std::vector<ThreadSweep> thread_sweeps_;
  Stopwatch stopwatch_;
  int harness_threads_;
};

}  // namespace opsweep
