// rms_norm and layer_norm. A line is read from memory once, and then from the cache: for its mean, for the squares of
// the distances from that mean, and for the results. Summing x^2 beside x would save a pass, but loses the variance of
// a line whose mean is large.
#include "ops/norm.h"

#include <cmath>

#include "core/device.h"
#include "core/problem.h"
#include "neon/host.h"
#include "neon/partition.h"
#include "neon/storage.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/norm.cpp"
#include <hwy/foreach_target.h>

#include "neon/float_rows.h"
#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

/// The mean of `add(sum, x)`'s terms. Spare lanes hold `spare`, whose term must be 0.
template <class T, class Add>
HWY_INLINE float mean_over(const T* x, size_t length, Floats spare, Add add) {
  Four<Floats> sums{hn::Zero(df), hn::Zero(df), hn::Zero(df), hn::Zero(df)};
  for_quads(
      length,
      [&](size_t i) OPSWEEP_INLINE {
        prefetch_quad(x + i, prefetch_bytes);
        sums = apply_to_each(add, sums, load_quad(x + i));
      },
      [&](size_t i, size_t n) OPSWEEP_INLINE { sums.a = add(sums.a, first_lanes(load(x + i, n), n, spare)); });
  return sum_of_lanes((sums.a + sums.b) + (sums.c + sums.d)) / static_cast<float>(length);
}

template <class T, bool Centred>
void normalize_line(const ops::NormTask& task, const T* x, const float* weights, const float* biases, Sink<T> y) {
  const auto add = [](Floats sum, Floats v) OPSWEEP_INLINE { return sum + v; };
  const Floats mean = Centred ? splat(mean_over(x, task.length, hn::Zero(df), add)) : hn::Zero(df);
  const auto distance = [&](Floats v) OPSWEEP_INLINE { return Centred ? v - mean : v; };
  const float variance = mean_over(x, task.length, mean, [&](Floats sum, Floats v) OPSWEEP_INLINE {
    return hn::MulAdd(distance(v), distance(v), sum);
  });
  const Floats factor = splat(1 / std::sqrt(variance + task.epsilon));
  if constexpr (Centred) {
    transform(
        task.length, y,
        [&](Floats v, Floats w, Floats b) OPSWEEP_INLINE { return hn::MulAdd(distance(v) * factor, w, b); }, x, weights,
        biases);
  } else {
    transform(task.length, y, [&](Floats v, Floats w) OPSWEEP_INLINE { return v * factor * w; }, x, weights);
  }
}

template <class T>
Kernel build(const Problem& problem, const Host& host, bool non_temporal) {
  const ops::NormTask task(problem);
  const OptionalRow weights(problem, task.weights_input, task.length, 1);
  const OptionalRow biases(problem, task.bias_input, task.centred ? task.length : 0, 0);
  const auto normalize = task.centred ? normalize_line<T, true> : normalize_line<T, false>;
  const Partition partition(host, task.lines, task.length);
  return [=](const Arguments& arguments) {
    const float* w = weights.for_run(arguments);
    const float* b = biases.for_run(arguments);
    partition.run([&](size_t begin, size_t end, size_t /*part*/) {
      for (size_t first = begin * task.length; first < end * task.length; first += task.length)
        normalize(task, arguments.inputs[0].host<const T>() + first, w, b,
                  {arguments.output.host<T>() + first, non_temporal});
    });
  };
}

}  // namespace

Variants layer_norm(const Problem& problem, const Host& host) {
  const auto builder = with_float_storage(problem.output.dtype, []<class T>() { return &build<T>; });
  Variants variants{{"vectors", [&, builder] { return builder(problem, host, false); }}};
  if (has_non_temporal_stores)
    host.offer_streamed(variants, problem, {"streamed", [&, builder] { return builder(problem, host, true); }});
  return variants;
}

Variants rms_norm(const Problem& problem, const Host& host) { return layer_norm(problem, host); }

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
