#include "timing/stopwatch.h"

#include <algorithm>
#include <cmath>

#include "timing/quiet_samples.h"
#include "timing/sampler.h"
#include "timing/statistics.h"
#include "verdict/guarded_tensor.h"

namespace opsweep {

std::function<double()> Stopwatch::sampler(const Backend& backend, const PreparedOperator& prepared,
                                           std::span<const Tensor> inputs, const Tensor& output) const {
  std::vector<Tensor> all(inputs.begin(), inputs.end());
  all.push_back(output);
  return [&, inputs, all] {
    if (options_.cache == Cache::cold) backend.evict(all);
    return std::max(prepared.timed_run(inputs, output), 1.0);
  };
}

Timing Stopwatch::time(const Backend& backend, const PreparedOperator& prepared, std::span<const Tensor> inputs,
                       const Tensor& output, const Workload& work) const {
  // The first eviction may build a kernel, which would mislead the pilot.
  if (options_.cache == Cache::cold) backend.evict({});
  const auto [times, control_ns] =
      collect_quiet_samples(backend.info(), sampler(backend, prepared, inputs, output), options_.max_seconds);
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

std::optional<double> Stopwatch::copy_time(Stage& stage, std::uint64_t bytes) {
  const Backend& backend = stage.backend();
  const std::tuple key(backend.info().memory, backend.info().device, bytes);
  try {
    if (!copy_times_.contains(key)) copy_times_[key] = measure_copy(stage, bytes);
    return copy_times_[key];
  } catch (const Unsupported&) {
    return std::nullopt;
  } catch (const std::bad_alloc&) {
    return std::nullopt;
  }
}

double Stopwatch::measure_copy(Stage& stage, std::uint64_t bytes) const {
  const Backend& backend = stage.backend();
  const TensorInfo half{{static_cast<std::int64_t>((bytes + 7) / 8)}, DataType::s32};
  const GuardedTensor from(stage, half, {.for_timing = true}, "the copy's input");
  const GuardedTensor to(stage, half, {.for_timing = true}, "the copy's output");
  from.fill(std::byte{0x3B});  // Untouched memory would all be the same page.
  double best = HUGE_VAL;
  for (const PreparedOperator& copy : backend.prepare_copies(half)) {
    copy.run({from.tensor()}, to.tensor());
    backend.finish();
    best = std::min(best, quartiles(collect_samples(sampler(backend, copy, {&from.tensor(), 1}, to.tensor()),
                                                    options_.max_seconds / 2))
                              .median);
  }
  return best;
}

}  // namespace opsweep
