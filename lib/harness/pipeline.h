// The way of one case: inputs, each backend's output, the verdicts, the timings.
#pragma once

#include <functional>

#include "harness/cases/case.h"
#include "harness/method.h"

namespace opsweep {

/// What a worker is doing, so that a crash or a hang has an owner.
struct Activity {
  enum class Phase { harness, prepare, run };

  Phase phase = Phase::harness;
  std::size_t backend = 0;
  std::string variant{};  ///< Empty until the backend has chosen one.
};

/// Where a case's tensors come from, and who wants to see them.
struct CaseTensors {
  std::function<std::vector<HostTensor>()> inputs;
  /// If set, the output was computed elsewhere, and no backend is opened. A UsageError from it fails the case.
  std::function<HostTensor()> stored_output{};
  std::function<void(std::size_t backend, const HostTensor& output)> computed = [](std::size_t, const HostTensor&) {};
  std::function<void(const Result&, const std::vector<HostTensor>& inputs, const HostTensor& output)> wrong =
      [](const Result&, const std::vector<HostTensor>&, const HostTensor&) {};
};

class Pipeline {
 public:
  struct Hooks {
    std::function<Backend(std::size_t backend)> open;
    std::function<void(const Activity&)> announce;
    /// A driver's log, with what it is the log of.
    std::function<void(const std::string& subject, const std::string& log)> log;
  };

  /// `threads` make inputs and references.
  Pipeline(const Method& method, std::vector<std::string> backend_names, int threads, Hooks hooks);

  /// Leaves out what `skipped` names: each took a worker down before. An opsweep::Error that leaves this function
  /// is a lost device. The results lack `params` and `repro`.
  std::vector<Result> evaluate(const Case& one, const CaseTensors& tensors, const std::vector<Activity>& skipped);

 private:
  class CaseRun;

  BufferPool& pool(std::size_t backend);
  const Backend& backend(std::size_t index) { return pool(index).backend(); }

  const Method& method_;
  std::vector<std::string> names_;
  Hooks hooks_;
  std::vector<std::optional<BufferPool>> pools_;
  Stopwatch stopwatch_;
  int harness_threads_;
};

}  // namespace opsweep
