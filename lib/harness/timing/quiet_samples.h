// Samples from a moment when the core was left alone.
#pragma once

#include <opsweep/backend.h>

#include <functional>

namespace opsweep {

struct QuietSamples {
  std::vector<double> times;
  std::optional<double> control_ns{};  ///< Empty if the backend does not run on the host's cores.
};

/// As collect_samples, with a fixed piece of arithmetic, the control, timed around each sample. The control slows down
/// while the core is clocked lower or shared, so it tells a slow machine from a slow kernel. Disturbed samples are
/// left out, and taken again while `seconds` last.
QuietSamples collect_quiet_samples(const BackendInfo& backend, const std::function<double()>& sample, double seconds);

}  // namespace opsweep
