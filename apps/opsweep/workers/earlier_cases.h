// A kernel can fail because of what an earlier case left in its process: a table, a thread, a damaged heap. Its repro
// command would then pass. So a failure is tried again in fresh processes, alone and then after ever more of the cases
// that came before it, and its result names those that it needs.
#pragma once

#include <map>

#include "workers/worker.h"

namespace opsweep {

class EarlierCases {
 public:
  explicit EarlierCases(const Settings& settings) : settings_(settings) {}

  /// Sets `after`, and adds to the reason, of each failure that does not recur alone.
  void explain(Worker::Finished& finished);

 private:
  /// Each try costs new processes, so a backend gets only a few for each operator. Its further failures are taken to
  /// be like those.
  struct Findings {
    int tries_left = 8;
    std::size_t most_needed = 0;
  };

  /// How many of the last of `before` it takes; empty if it recurs with none of them.
  [[nodiscard]] std::optional<std::size_t> cases_needed(const Worker::History& before, const SweepCase& one,
                                                        const Result& result, std::size_t backend) const;

  const Settings& settings_;
  std::map<std::pair<std::size_t, std::string>, Findings> findings_;
};

}  // namespace opsweep
