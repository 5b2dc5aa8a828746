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
/// On the host, where its buffers lie in the nearest caches can cost a short case half its time again.
constexpr double most_host_placement_ns = 2000;
/// Two runs with more from the machine than this between them are no guide to the scatter of undisturbed ones.
constexpr double undisturbed = 0.05;
/// Enough to estimate a scatter from.
constexpr std::size_t most_changes = 1000;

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

double from_placement(const Timing& timing) {
  const double on_host = timing.control_ns ? std::min(timing.median_ns / 2, most_host_placement_ns) : 0;
  return std::log1p(std::max(placement_ns, on_host) / timing.median_ns);
}

/// Whether the core was in the same state in both.
bool are_alike(const Timing& a, const Timing& b) {
  return !a.control_ns || !b.control_ns ||
         control_gain * std::abs(std::log(*a.control_ns / *b.control_ns)) < undisturbed;
}

/// The standard deviation of the changes, by Rousseeuw and Croux's Qn: the first quartile of their distances. Neither
/// a change that all cases share nor one in up to half of them raises it much.
double scatter(const std::vector<double>& changes) {
  if (changes.size() < 4) return 0;
  std::vector<double> distances;
  for (std::size_t i = 0; i < changes.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) distances.push_back(std::abs(changes[i] - changes[j]));
  }
  const auto quartile = distances.begin() + std::ssize(distances) / 4;
  std::ranges::nth_element(distances, quartile);
  return 2.22 * *quartile;
}

}  // namespace

void Noise::learn(const TimedPair& pair) {
  ++pairs_;
  for (const std::vector<Timing>* runs : {&pair.before, &pair.after}) {
    for (const Timing& run : *runs) quiet_control_ns_ = std::min(quiet_control_ns_, run.control_ns.value_or(HUGE_VAL));
    if (runs->size() > 1 && are_alike(runs->front(), runs->back()) && repeat_changes_.size() < most_changes)
      repeat_changes_.push_back(std::log(runs->back().median_ns / runs->front().median_ns));
  }
  const Timing& before = quietest(pair.before);
  const Timing& after = quietest(pair.after);
  const auto copy_ns = [](const Timing& timing) { return timing.share_of_copy.value_or(0) * timing.median_ns; };
  if (copy_ns(before) > 0 && copy_ns(after) > 0 && are_alike(before, after) && copy_changes_.size() < most_changes)
    copy_changes_[after.bytes] = std::log(copy_ns(after) / copy_ns(before));
}

/// What the state of the core may explain. Nothing, if the slower side had the core to itself.
double Noise::from_machine(const Timing& slower, const Timing& faster) const {
  if (!slower.control_ns || !faster.control_ns) return 0;
  const double disturbance = std::min(std::log(*slower.control_ns / quiet_control_ns_),
                                      std::abs(std::log(*slower.control_ns / *faster.control_ns)));
  return std::max(std::min(control_gain * disturbance, std::log(most_from_neighbour)), disturbance);
}

/// How far a case's two quickest runs lie apart, beyond what the core's state explains.
double Noise::between_own_repeats(std::vector<Timing> runs) const {
  if (runs.size() < 2) return 0;
  std::ranges::sort(runs, {}, &Timing::median_ns);
  return std::max(std::log(runs[1].median_ns / runs[0].median_ns) - from_machine(runs[1], runs[0]), 0.0);
}

SpeedChange Noise::judge(const TimedPair& pair) {
  if (!between_runs_) {
    std::vector<double> copies;
    copies.reserve(copy_changes_.size());
    for (const auto& [bytes, change] : copy_changes_) copies.push_back(change);
    // The more cases there are, the further the unluckiest strays.
    between_runs_ = scatter(repeat_changes_.size() >= 4 ? repeat_changes_ : copies) *
                    std::sqrt(std::log(static_cast<double>(pairs_)) / 2);
  }
  const Timing& before = quietest(pair.before);
  const Timing& after = quietest(pair.after);
  const double change = std::log(after.median_ns / before.median_ns);
  const Timing& slower = change > 0 ? after : before;
  const Timing& faster = change > 0 ? before : after;
  const double between_runs = std::max(*between_runs_, between_own_repeats(change > 0 ? pair.after : pair.before));
  const double noise =
      from_machine(slower, faster) + from_placement(faster) + std::hypot(within_run(slower), between_runs);
  // A kernel that once kept up with the other's median has not been shown to be slower.
  const bool kept_up = slower.min_ns && *slower.min_ns <= faster.median_ns;
  return {before.median_ns, after.median_ns, change, kept_up ? std::max(noise, std::abs(change)) : noise};
}

}  // namespace opsweep
