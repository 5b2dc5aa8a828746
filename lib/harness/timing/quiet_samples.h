// Samples from a moment when the core was left alone.
#pragma once

#include <opsweep/backend.h>

#include <functional>

#include "harness/timing/control.h"
#include "harness/timing/sampler.h"

namespace opsweep {

struct QuietSamples {
  std::vector<double> times;
  std::optional<double> control_ns{};  ///< Empty if the backend does not run on the host's cores.
};

/// The samples in the fastest steady state that enough of them share: a rarer one is a core waking up.
/// They are picked by their controls alone, never by their own times, so a kernel's slow runs stay in.
QuietSamples keep_quietest(std::vector<Controlled> all, std::size_t most = max_samples);

/// As collect_samples, but those whose control shows a disturbance are left out, and taken again while `seconds` last.
QuietSamples collect_quiet_samples(const BackendInfo& backend, const std::function<Controlled()>& sample,
                                   double seconds, std::size_t most);

}  // namespace opsweep
