#include "harness/timing/stopwatch.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "harness/timing/quiet_samples.h"
#include "harness/timing/statistics.h"
#include "harness/trial/guarded_tensor.h"

namespace opsweep {

int setup_count(const BackendInfo& backend, std::uint64_t bytes) {
  return backend.memory == Memory::host && !backend.emulated && bytes >= 64U << 10U && bytes <= 8U << 20U ? 6 : 1;
}

Timing Stopwatch::time(const Backend& backend, const std::vector<Setup>& setups, const Workload& work) const {
  // The first eviction may build a kernel, which would mislead the pilot.
  if (options_.cache == Cache::cold) backend.evict({});
  const Setup* setup = nullptr;
  std::vector<Tensor> tensors;
  const auto take_up = [&](const Setup& next) {
    if (std::exchange(setup, &next) == &next) return;
    tensors = next.inputs;
    tensors.push_back(next.output);
    // The first touch of the output's pages is not the kernel's cost.
    next.prepared.run(next.inputs, next.output);
    backend.finish();
  };
  take_up(setups.front());
  std::size_t taken = 0;
  const auto sample = [&] {
    constexpr std::size_t samples_a_turn = 8;
    take_up(setups[taken++ / samples_a_turn % setups.size()]);
    if (options_.cache == Cache::cold) backend.evict(tensors);
    return std::max(setup->prepared.timed_run(setup->inputs, setup->output), 1.0);
  };
  const auto [times, control_ns] = collect_quiet_samples(backend.info(), sample, options_.max_seconds);
  const Quartiles spread = quartiles(times);
  return {.median_ns = spread.median,
          .q1_ns = spread.q1,
          .q3_ns = spread.q3,
          .samples = times.size(),
          .clock = backend.info().memory == Memory::opencl ? "device" : "host",
          .cache = std::string(name_of(options_.cache)),
          .bytes = work.bytes,
          .operations = work.operations,
          .gb_per_s = static_cast<double>(work.bytes) / spread.median,
          .min_ns = std::ranges::min(times),
          .control_ns = control_ns};
}

std::optional<double> Stopwatch::copy_time(BufferPool& pool, std::uint64_t bytes) {
  const Backend& backend = pool.backend();
  const std::tuple key(backend.info().memory, backend.info().device, bytes);
  try {
    if (!copy_times_.contains(key)) copy_times_[key] = measure_copy(pool, bytes);
    return copy_times_[key];
  } catch (const Unsupported&) {
    return std::nullopt;
  } catch (const std::bad_alloc&) {
    return std::nullopt;
  }
}

double Stopwatch::measure_copy(BufferPool& pool, std::uint64_t bytes) const {
  const Backend& backend = pool.backend();
  const TensorInfo half{{static_cast<std::int64_t>((bytes + 7) / 8)}, DataType::s32};
  const GuardedTensor from(pool, half, {.for_timing = true}, "the copy's input");
  const GuardedTensor to(pool, half, {.for_timing = true}, "the copy's output");
  from.fill(std::byte{0x3B});  // Untouched memory would all be the same page.
  double best = HUGE_VAL;
  const Stopwatch quicker({options_.cache, options_.max_seconds / 2});
  for (const PreparedOperator& copy : backend.prepare_copies(half))
    best = std::min(best, quicker.time(backend, {{copy, {from.tensor()}, to.tensor()}}, {}).median_ns);
  return best;
}

}  // namespace opsweep
