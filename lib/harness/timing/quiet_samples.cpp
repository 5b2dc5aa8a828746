#include "harness/timing/quiet_samples.h"

#include <algorithm>
#include <chrono>
#include <span>

#include "harness/timing/sampler.h"

namespace opsweep {
namespace {

using Clock = std::chrono::steady_clock;

double nanoseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::nano>(Clock::now() - start).count();
}

/// An OpenCL device that is the processor has the processor's name in its own.
bool runs_on_host(const BackendInfo& backend) {
  static const std::string processor = Backend::open("cpu").info().device;
  return backend.memory == Memory::host || backend.device.find(processor) != std::string::npos;
}

/// Controls on a core that is left alone agree this closely.
constexpr double steady = 1.03;

}  // namespace

QuietSamples keep_quietest(std::vector<Controlled> all, std::size_t most) {
  std::ranges::stable_sort(all, {}, &Controlled::control);
  const std::size_t enough = std::max<std::size_t>(all.size() / 200, 10);
  std::span<const Controlled> state = all;
  for (std::size_t first = 0; first + enough <= all.size(); ++first) {
    const double limit = steady * all[first].control;
    if (all[first + enough - 1].control > limit) continue;
    state = {&all[first], std::to_address(std::ranges::upper_bound(all, limit, {}, &Controlled::control))};
    break;
  }
  QuietSamples kept{.control_ns = state[state.size() / 2].control};
  const std::size_t count = std::min(state.size(), most);
  for (std::size_t i = 0; i < count; ++i) kept.times.push_back(state[i * state.size() / count].time);
  return kept;
}

QuietSamples collect_quiet_samples(const BackendInfo& backend, const std::function<Controlled()>& sample,
                                   double seconds, std::size_t most) {
  if (backend.emulated || !runs_on_host(backend))
    return {collect_samples([&] { return sample().time; }, seconds, most)};
  static double quietest_control = 0;  // Unknown at first, so the first case takes all of its time.
  const Clock::time_point start = Clock::now();
  std::vector<Controlled> all;
  for (double tries = 1;; ++tries) {
    std::vector<Controlled> with_pilots;
    const auto controlled = [&] { return with_pilots.emplace_back(sample()).time; };
    const std::ptrdiff_t count = std::ssize(collect_samples(controlled, seconds, most));
    all.insert(all.end(), with_pilots.end() - count, with_pilots.end());
    QuietSamples kept = keep_quietest(all, most);
    const double control = kept.control_ns.value_or(0);
    const bool settled = control < steady * quietest_control && 2 * kept.times.size() >= most;
    const double after_another_try = nanoseconds_since(start) * 1e-9 * (tries + 1) / tries;
    if (!settled && after_another_try < seconds) continue;
    if (quietest_control == 0 || control < quietest_control) quietest_control = control;
    return kept;
  }
}

}  // namespace opsweep
