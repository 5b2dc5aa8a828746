// Tells a kernel that changed from a machine that did.
#pragma once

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

/// `pairs` are all those of one backend: how they scatter is part of the noise.
std::vector<SpeedChange> speed_changes(const std::vector<TimedPair>& pairs);

}  // namespace opsweep
