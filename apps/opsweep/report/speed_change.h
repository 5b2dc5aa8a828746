// Tells a kernel that changed from a machine that did.
#pragma once

#include <cmath>

#include "report/report.h"

namespace opsweep {

/// One case on one backend, with a timing from each run that has one.
struct TimedPair {
  std::vector<Timing> before;
  std::vector<Timing> after;
};

struct SpeedChange {
  double before_ns = 0;
  double after_ns = 0;
  double change = 0;  ///< The logarithm of after over before.
  double noise = 0;   ///< How much of it, on the same scale, may be the machine's doing.
};

/// The noise of one backend's timings. It comes only from what should not have changed: the repeats of a run, and the
/// controls in each. The changes themselves are no guide, since real ones can go both ways.
class Noise {
 public:
  /// It must see every pair before it judges any.
  void learn(const TimedPair& pair);
  [[nodiscard]] SpeedChange judge(const TimedPair& pair);

 private:
  [[nodiscard]] double from_machine(const Timing& slower, const Timing& faster) const;
  [[nodiscard]] double between_own_repeats(std::vector<Timing> runs) const;

  std::size_t pairs_ = 0;
  double quiet_control_ns_ = HUGE_VAL;
  /// Logarithms of ratios: of a run to its repeat, and of one side's copy to the other's, by its bytes.
  std::vector<double> repeat_changes_;
  std::map<std::uint64_t, double> copy_changes_;
  std::optional<double> between_runs_;
};

}  // namespace opsweep
