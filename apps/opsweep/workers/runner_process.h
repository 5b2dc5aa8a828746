#pragma once

#include "harness/runner/runner.h"
#include "workers/child_process.h"
#include "workers/settings.h"

namespace opsweep {

/// A process that holds one backend for one worker. The program starts it, since a worker that has used OpenMP could
/// not fork, and so it is also the program that learns how it ended.
class RunnerProcess {
 public:
  /// Thrown in the worker by a link whose runner is gone. It is no std::exception, so that the pipeline lets it pass.
  struct Ended {};

  RunnerProcess(const BackendChoice& backend, const BackendOptions& options);

  /// Whether processes that are forked from now on get its shared area. Only its own worker should.
  void share_with_children(bool share) const;
  /// For the worker.
  [[nodiscard]] RunnerLink link();

  [[nodiscard]] bool has_ended() const { return process_->has_ended(); }
  [[nodiscard]] bool ran_out_of_memory() const { return shared_->ran_out_of_memory; }
  /// As ChildProcess::stop, with the guard page that it hit.
  std::string stop();

 private:
  std::shared_ptr<SharedArea> shared_;
  std::unique_ptr<ChildProcess> process_;
};

}  // namespace opsweep
