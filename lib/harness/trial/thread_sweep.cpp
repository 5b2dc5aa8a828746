#include "harness/trial/thread_sweep.h"

#include <algorithm>

#include "support/text.h"

namespace opsweep {

bool ThreadSweep::run(const BackendInfo& backend, const Case& valid, std::uint64_t seed, Seconds alone,
                      const std::function<void(int threads)>& attempt) {
  constexpr std::array counts{2, 3, 4, 8};
  // Our own kernels share one way to split work, so one count for each case tests it well, at a quarter of the cost.
  if (backend.plugin.empty()) {
    attempt(counts.at((stable_hash(valid.id) + seed) % counts.size()));
    return true;
  }
  constexpr Seconds allowance{1};
  constexpr Seconds forgiven_each_case{0.001};
  constexpr Seconds usual_start_of_threads{0.003};
  Seconds& lost = lost_[valid.operation.name];
  lost = std::max(lost - forgiven_each_case, Seconds{});
  for (std::size_t i = 0; i < counts.size(); ++i) {
    if (lost > allowance) return false;
    const auto start = std::chrono::steady_clock::now();
    // The turn stays where it was after a whole round, and moves on after a part of one.
    attempt(counts.at(turn_++ % counts.size()));
    lost += std::max<Seconds>(std::chrono::steady_clock::now() - start - 2 * alone - usual_start_of_threads, {});
  }
  return true;
}

}  // namespace opsweep
