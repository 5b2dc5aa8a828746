// Samples from a moment when the core was left alone.
#pragma once

#include <opsweep/backend.h>

#include <functional>

namespace opsweep {

struct QuietSamples {
  std::vector<double> times;
  std::optional<double> control_ns{};  ///< Empty if the backend does not run on the host's cores.
};

struct Controlled {
  double time;
  double control;  ///< The slower of those before and after it.
};

/// The samples in the fastest steady state that enough of them share: a rarer one is a core waking up.
/// They are picked by their controls alone, never by their own times, so a kernel's slow runs stay in.
QuietSamples keep_quietest(std::vector<Controlled> all);

/// As collect_samples, with a fixed piece of arithmetic, the control, timed around each sample. The control slows down
/// while the core is clocked lower or shared, so it tells a slow machine from a slow kernel. Disturbed samples are
/// left out, and taken again while `seconds` last.
QuietSamples collect_quiet_samples(const BackendInfo& backend, const std::function<double()>& sample, double seconds);

}  // namespace opsweep
