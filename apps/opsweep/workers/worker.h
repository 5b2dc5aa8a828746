#pragma once

#include <chrono>
#include <deque>

#include "harness/pipeline.h"
#include "select/sweep_case.h"
#include "workers/runner_process.h"

namespace opsweep {

/// The program's handle on a worker process, which runs the pipeline, and on its runners. If one of them dies or hangs,
/// all are replaced, and the case goes on with the backends that are left.
class Worker {
 public:
  using Clock = std::chrono::steady_clock;
  using Log = std::function<void(const std::string& subject, const std::string& log)>;
  /// The last cases that a runner has run, in order.
  using History = std::deque<std::shared_ptr<const SweepCase>>;

  struct Finished {
    std::shared_ptr<const SweepCase> one;
    std::vector<Result> results{};
    std::vector<History> before{};  ///< For each backend. Filled in where its result is a failure.
  };

  Worker(const Settings& settings, Log log) : settings_(settings), log_(std::move(log)) {}

  [[nodiscard]] bool busy() const { return job_.one != nullptr; }
  [[nodiscard]] int descriptor() const { return process_->channel().descriptor(); }

  void start(SweepCase one);

  /// Takes in what has happened. Throws UsageError if the worker could not read or write a file.
  std::optional<Finished> advance(bool readable);

 private:
  void start_processes();
  void stop_processes();
  void dispatch();
  [[nodiscard]] double time_limit() const;
  [[nodiscard]] bool awaited_runner_has_ended() const;
  /// Whether a runner lacked memory that earlier cases may have leaked.
  bool may_have_leaked();

  // Each of these is true once the case is finished.
  bool handle(const std::string& line);
  bool take_results(std::vector<Result> results);
  bool lose_processes(Status status, const std::string& reason);

  const Settings& settings_;
  Log log_;
  std::deque<RunnerProcess> runners_;
  std::unique_ptr<ChildProcess> process_;
  std::vector<History> histories_;
  bool fresh_ = true;  ///< The processes have finished no case.
  Finished job_;
  std::vector<Activity> skipped_;
  bool was_killed_ = false;  ///< In this case.
  Activity activity_;
  bool waits_for_turn_ = false;  ///< That time is not the kernel's.
  Clock::time_point last_look_;
  double activity_seconds_ = 0;
};

}  // namespace opsweep
