#include "harness/timing/stopwatch.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "harness/timing/quiet_samples.h"
#include "harness/timing/sampler.h"
#include "harness/timing/statistics.h"
#include "harness/trial/guarded_tensor.h"

namespace opsweep {

std::size_t setup_count(const BackendInfo& backend, std::uint64_t bytes) {
  return backend.memory == Memory::host && !backend.emulated && bytes >= 64U << 10U && bytes <= 8U << 20U ? 6 : 1;
}

Timing Stopwatch::time(const BackendInfo& backend, const TakeSamples& take, const Workload& work) const {
  take(1);  // The first eviction may build a kernel, which would mislead the pilot.
  const auto start = std::chrono::steady_clock::now();
  std::size_t taken = 0;
  std::vector<Controlled> ready;
  const auto sample = [&] {
    if (ready.empty()) {
      // The pilot needs to see the cost of each sample, and a slow case has time for few.
      const double elapsed = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      const bool quick = taken >= max_pilots && elapsed / static_cast<double>(taken) < options_.max_seconds / 100;
      ready = take(quick ? samples_a_turn : 1);
      taken += ready.size();
    }
    const Controlled next = ready.back();
    ready.pop_back();
    return next;
  };
  const auto [times, control_ns] = collect_quiet_samples(backend, sample, options_.max_seconds, options_.most_samples);
  const Quartiles spread = quartiles(times);
  return {.median_ns = spread.median,
          .q1_ns = spread.q1,
          .q3_ns = spread.q3,
          .samples = times.size(),
          .clock = backend.memory == Memory::host ? "host" : "device",
          .cache = std::string(name_of(options_.cache)),
          .bytes = work.bytes,
          .operations = work.operations,
          .gb_per_s = static_cast<double>(work.bytes) / spread.median,
          .min_ns = std::ranges::min(times),
          .control_ns = control_ns};
}

void Stopwatch::compare_with_copy(Runner& runner, Timing& timing) {
  const std::tuple key(runner.info().memory, runner.info().device, timing.bytes);
  try {
    if (!copy_times_.contains(key)) copy_times_[key] = measure_copy(runner, timing.bytes);
    timing.share_of_copy = copy_times_[key] / timing.median_ns;
    // Reading alone can be about twice as fast as a copy, whose stores read their cache lines too.
    timing.beats_limits = timing.share_of_copy > 3;
  } catch (const Unsupported&) {
    runner.abandon();
  } catch (const std::bad_alloc&) {
    runner.abandon();
  }
}

void Stopwatch::compare_with_peak(DataType factors, Timing& timing) {
  if (!peak_rates_.contains(factors))
    peak_rates_[factors] = Backend::open("cpu", {.threads = options_.threads}).peak_rate(factors);
  timing.share_of_peak = static_cast<double>(timing.operations) / (1e-9 * timing.median_ns) / peak_rates_[factors];
}

double Stopwatch::measure_copy(Runner& runner, std::uint64_t bytes) const {
  const TensorInfo half{{static_cast<std::int64_t>((bytes + 7) / 8)}, DataType::s32};
  const GuardedTensor from(runner, half, {.for_timing = true}, "the copy's input");
  const GuardedTensor to(runner, half, {.for_timing = true}, "the copy's output");
  from.fill(std::byte{0x3B}, {});  // Untouched memory would all be the same page.
  const std::array places{from.place(), to.place()};
  const Stopwatch quicker({options_.cache, options_.max_seconds / 2, options_.most_samples});
  double best = HUGE_VAL;
  const std::vector<PreparedKernel> copies = runner.prepare_copies(half.elements());
  const Turn turn = runner.take_timed_turn();
  for (const PreparedKernel& copy : copies) {
    const auto take = [&](std::size_t count) {
      std::vector<Controlled> samples(count);
      for (Controlled& sample : samples) {
        runner.start_sample(copy, places, options_.cache == Cache::cold, sample);
        runner.end_sample(sample);
      }
      runner.wait();
      return samples;
    };
    best = std::min(best, quicker.time(runner.info(), take, {}).median_ns);
  }
  return best;
}

}  // namespace opsweep
