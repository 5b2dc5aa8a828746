// Chooses the other numbers of threads that one backend's kernels are tried with.
//
// A thread pool that spins while it waits takes a tenth of a second for each call once it has more threads than there
// are free cores, and a sweep of seconds would take an hour. So each operator has an allowance of such lost time.
#pragma once

#include <opsweep/backend.h>

#include <chrono>
#include <map>

#include "harness/cases/case.h"

namespace opsweep {

class ThreadSweep {
 public:
  using Seconds = std::chrono::duration<double>;

  /// Calls `attempt` with each number that this case gets. `alone` is what its trial took without other threads.
  /// False if some were left out for lack of time.
  bool run(const BackendInfo& backend, const Case& valid, std::uint64_t seed, Seconds alone,
           const std::function<void(int threads)>& attempt);

 private:
  std::map<std::string, Seconds> lost_;  ///< By operator.
  std::size_t turn_ = 0;
};

}  // namespace opsweep
