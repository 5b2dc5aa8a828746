#pragma once

#include <chrono>

#include "harness/pipeline.h"
#include "select/sweep_case.h"
#include "workers/child_process.h"
#include "workers/settings.h"

namespace opsweep {

/// The parent's handle on a process that runs the pipeline. One that dies or hangs is replaced, and the case goes on
/// with the backends that are left.
class Worker {
 public:
  using Clock = std::chrono::steady_clock;
  using Log = std::function<void(const std::string& subject, const std::string& log)>;

  struct Finished {
    SweepCase one;
    std::vector<Result> results;
  };

  Worker(const Settings& settings, Log log) : settings_(settings), log_(std::move(log)) {}

  [[nodiscard]] bool busy() const { return case_.has_value(); }
  [[nodiscard]] int descriptor() const { return process_->channel().descriptor(); }

  void start(SweepCase one);

  /// Takes in what has happened. Throws UsageError if the worker could not read or write a file.
  std::optional<Finished> advance(bool readable);

 private:
  void dispatch();
  /// True once the case is finished.
  bool handle(const std::string& line);
  bool lose_process(Status status, const std::string& reason);
  [[nodiscard]] double time_limit() const;

  const Settings& settings_;
  Log log_;
  std::unique_ptr<ChildProcess> process_;
  std::optional<SweepCase> case_;
  std::vector<Result> results_;
  std::vector<Activity> skipped_;
  Activity activity_;
  Clock::time_point last_look_;
  double activity_seconds_ = 0;
  std::string last_words_;
};

}  // namespace opsweep
