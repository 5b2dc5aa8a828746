// The spread of one run's samples says little about the next run: on a shared core both can be tight, and 70% apart.
// docs/reports.md explains the parts of the noise.
#include "report/speed_change.h"

#include <algorithm>
#include <cmath>

namespace opsweep {
namespace {

/// A neighbour that slows the control a little can slow a vector kernel several times as much, but at most to half.
constexpr double control_gain = 6;
constexpr double most_from_neighbour = 2;
/// A miss to memory or two, which depends on where a process's pages happen to lie.
constexpr double placement_ns = 150;
/// Cases with more from the machine than this are no guide to the scatter of the others.
constexpr double undisturbed = 0.05;

/// Interference only ever adds time.
const Timing& quietest(const std::vector<Timing>& runs) {
  return *std::ranges::min_element(runs, {}, &Timing::median_ns);
}

/// How far interference may have raised the median: down to the fastest sample that is no outlier.
double within_run(const Timing& timing) {
  const double fence = timing.q1_ns - 1.5 * (timing.q3_ns - timing.q1_ns);
  const double fastest = std::max(fence, timing.min_ns.value_or(timing.q1_ns / 2));
  return fastest > 0 && fastest < timing.median_ns ? std::log(timing.median_ns / fastest) : 0;
}

/// What the state of the core may explain. Nothing, if the slower side had the core to itself.
double from_machine(const Timing& slower, const Timing& faster, double quiet_control_ns) {
  if (!slower.control_ns || !faster.control_ns) return 0;
  const double disturbance = std::min(std::log(*slower.control_ns / quiet_control_ns),
                                      std::abs(std::log(*slower.control_ns / *faster.control_ns)));
  return std::max(std::min(control_gain * disturbance, std::log(most_from_neighbour)), disturbance);
}

/// The standard deviation of the changes, by Rousseeuw and Croux's Qn: the first quartile of their distances. Neither
/// a change that all cases share nor one in up to half of them raises it much.
double scatter(const std::vector<double>& changes) {
  if (changes.size() < 4) return 0;
  const std::size_t step = changes.size() / 1000 + 1;
  std::vector<double> distances;
  for (std::size_t i = 0; i < changes.size(); i += step) {
    for (std::size_t j = 0; j < i; j += step) distances.push_back(std::abs(changes[i] - changes[j]));
  }
  const auto quartile = distances.begin() + std::ssize(distances) / 4;
  std::ranges::nth_element(distances, quartile);
  return 2.22 * *quartile;
}

}  // namespace

std::vector<SpeedChange> speed_changes(const std::vector<TimedPair>& pairs) {
  double quiet_control_ns = HUGE_VAL;
  for (const TimedPair& pair : pairs) {
    for (const std::vector<Timing>* runs : {&pair.before, &pair.after}) {
      for (const Timing& run : *runs) quiet_control_ns = std::min(quiet_control_ns, run.control_ns.value_or(HUGE_VAL));
    }
  }

  std::vector<SpeedChange> speeds;
  std::vector<double> spreads;
  std::vector<double> undisturbed_changes;
  for (const TimedPair& pair : pairs) {
    const Timing& before = quietest(pair.before);
    const Timing& after = quietest(pair.after);
    const double change = std::log(after.median_ns / before.median_ns);
    const Timing& slower = change > 0 ? after : before;
    const Timing& faster = change > 0 ? before : after;
    const double machine = from_machine(slower, faster, quiet_control_ns);
    if (machine < undisturbed) undisturbed_changes.push_back(change);
    speeds.push_back(
        {before.median_ns, after.median_ns, change, machine + std::log1p(placement_ns / faster.median_ns)});
    spreads.push_back(within_run(slower));
  }

  // The more cases there are, the further the unluckiest strays.
  const double between_runs = scatter(undisturbed_changes) * std::sqrt(std::log(static_cast<double>(pairs.size())) / 2);
  for (std::size_t i = 0; i < speeds.size(); ++i) speeds[i].noise += std::hypot(spreads[i], between_runs);
  return speeds;
}

}  // namespace opsweep
