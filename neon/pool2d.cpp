// pool2d: the maximum or the mean of each window of an NHWC image, with consecutive channels in the lanes.
//
// Padding is not read: a window at an edge simply has fewer taps. So each output row is cut into strips, which are runs
// of pixels whose windows have the same size, and need no bounds checks. pool2d_forms.h has the arithmetic.
#include "ops/pool2d.h"

#include <opsweep/tensor_info.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "core/device.h"
#include "core/problem.h"
#include "neon/cache.h"
#include "neon/host.h"
#include "neon/partition.h"
#include "neon/storage.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/pool2d.cpp"
#include <hwy/foreach_target.h>

#include "neon/pool2d_forms.h"
#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

/// Consecutive output pixels of one row whose windows have the same size. All distances are in bytes.
struct Strip {
  const std::byte* from;  ///< The first tap of the first window.
  std::byte* to;
  size_t pixels;
  size_t pixel_step;   ///< From one window to the next.
  size_t pixel_bytes;  ///< The outputs of one pixel.
  size_t rows;         ///< Of a window.
  size_t row_step;
  size_t columns;  ///< Of a window.
  size_t column_step;
  const std::byte* input_end;
  bool non_temporal;
};

/// Calls `visit(tap, first)` for each tap of the window at `from`. A `Side` above 0 says that the window is Side x
/// Side, and unrolls the loops. Only then is `first` ever true, which saves accumulating onto the identity.
template <size_t Side, class Visit>
HWY_INLINE void for_taps(const Strip& strip, const std::byte* from, Visit visit) {
  if constexpr (Side > 0) {
#pragma GCC unroll 9
    for (size_t tap = 0; tap < Side * Side; ++tap)
      visit(from + tap / Side * strip.row_step + tap % Side * strip.column_step, tap == 0);
  } else {
    for (size_t row = 0; row < strip.rows; ++row, from += strip.row_step) {
      for (size_t column = 0; column < strip.columns * strip.column_step; column += strip.column_step)
        visit(from + column, false);
    }
  }
}

/// Computes one strip.
template <class Form>
class StripPooler {
 public:
  HWY_INLINE StripPooler(const Strip& strip, const ops::PoolScaling& scaling)
      : strip_(strip),
        form_{{scaling, Form::averages ? strip.rows * strip.columns : 1}},
        used_lanes_(std::min(strip.pixel_bytes, vector_bytes) / sizeof(Lane)) {}

  HWY_INLINE void run() const {
    const size_t whole = pixels_for_whole_loads();
    if (Form::takes_small_windows && strip_.rows == 3 && strip_.columns == 3) {
      pool_four_vectors<Form::takes_small_windows ? 3 : 0>(whole);
    } else if (Form::takes_small_windows && strip_.rows == 2 && strip_.columns == 2) {
      pool_four_vectors<Form::takes_small_windows ? 2 : 0>(whole);
    } else {
      pool_four_vectors<0>(whole);
    }
    for (size_t pixel = whole; pixel < strip_.pixels; ++pixel) pool_one_pixel(pixel);
  }

 private:
  using Lane = hn::TFromD<typename Form::Tag>;
  using Accumulator = typename Form::Accumulator;
  static constexpr typename Form::Tag d{};
  static constexpr size_t vector_bytes = hn::MaxLanes(d) * sizeof(Lane);

  /// How many of the first pixels the main loop takes. It loads whole vectors, so with few channels its spare lanes
  /// read into the next pixel. That is harmless, except near the end of the input.
  [[nodiscard]] HWY_INLINE size_t pixels_for_whole_loads() const {
    const size_t reach = (strip_.rows - 1) * strip_.row_step + (strip_.columns - 1) * strip_.column_step + vector_bytes;
    const auto room = static_cast<size_t>(strip_.input_end - strip_.from);
    size_t whole = strip_.pixels;
    while (whole > 0 && (whole - 1) * strip_.pixel_step + reach > room) --whole;
    // The loop needs four pixels, or four vectors in one.
    if (whole < 4 && strip_.pixel_bytes < 4 * vector_bytes) whole = 0;
    return whole;
  }

  /// The main loop, with four accumulators: four vectors of one pixel, or the same vector of four pixels.
  /// There is no tail. The last step moves back to overlap the one before, and writes some outputs twice.
  template <size_t Side>
  HWY_INLINE void pool_four_vectors(size_t pixels) const {
    // In a short pixel that is not a multiple of four vectors, the overlap would waste much of the work.
    const bool four_pixels =
        pixels >= 4 && strip_.pixel_bytes % (4 * vector_bytes) != 0 && strip_.pixel_bytes < 32 * vector_bytes;
    const size_t group = four_pixels ? 4 : 1;
    const size_t step = four_pixels ? vector_bytes : 4 * vector_bytes;
    const size_t inputs_apart = four_pixels ? strip_.pixel_step : vector_bytes;
    const size_t outputs_apart = four_pixels ? strip_.pixel_bytes : vector_bytes;
    for (size_t next = 0; next < pixels; next += group) {
      const size_t pixel = std::min(next, pixels - group);
      for (size_t done = 0; done < strip_.pixel_bytes; done += step) {
        const size_t at = std::min(done, strip_.pixel_bytes - std::min(strip_.pixel_bytes, step));
        Four<Accumulator> accumulators{Form::identity(), Form::identity(), Form::identity(), Form::identity()};
        for_taps<Side>(strip_, strip_.from + pixel * strip_.pixel_step + at,
                       [&](const std::byte* tap, bool first) OPSWEEP_INLINE {
                         const auto accumulate = [&](Accumulator acc, size_t slot) OPSWEEP_INLINE {
                           const auto stored = hn::LoadU(d, reinterpret_cast<const Lane*>(tap + slot * inputs_apart));
                           return first ? Form::single(stored) : Form::accumulate(acc, stored);
                         };
                         accumulators = apply_to_each(accumulate, accumulators, Four<size_t>{0, 1, 2, 3});
                       });
        std::byte* to = strip_.to + pixel * strip_.pixel_bytes + at;
        finish_and_store(accumulators.a, to);
        finish_and_store(accumulators.b, to + outputs_apart);
        finish_and_store(accumulators.c, to + 2 * outputs_apart);
        finish_and_store(accumulators.d, to + 3 * outputs_apart);
      }
    }
  }

  /// One pixel, a vector at a time, without reading past its channels.
  HWY_INLINE void pool_one_pixel(size_t pixel) const {
    for (size_t done = 0; done < strip_.pixel_bytes; done += vector_bytes) {
      const size_t at = std::min(done, strip_.pixel_bytes - used_lanes_ * sizeof(Lane));
      Accumulator acc = Form::identity();
      for_taps<0>(strip_, strip_.from + pixel * strip_.pixel_step + at,
                  [&](const std::byte* tap, bool /*first*/) OPSWEEP_INLINE {
                    acc = Form::accumulate(acc, load_first(d, reinterpret_cast<const Lane*>(tap), used_lanes_));
                  });
      finish_and_store(acc, strip_.to + pixel * strip_.pixel_bytes + at);
    }
  }

  HWY_INLINE void finish_and_store(Accumulator acc, std::byte* to) const {
    const auto result = form_.finish(acc);
    if (used_lanes_ == hn::MaxLanes(d)) {
      // No non-temporal store is narrower than 16 bytes.
      store_whole(result, d, reinterpret_cast<Lane*>(to), vector_bytes >= 16 && strip_.non_temporal);
    } else {
      store_first(result, d, reinterpret_cast<Lane*>(to), used_lanes_);
    }
  }

  Strip strip_;
  Form form_;
  size_t used_lanes_;  ///< All of them, unless a pixel's outputs are less than a vector.
};

using PoolStrip = void (*)(const Strip&, const ops::PoolScaling&);

template <class Form>
void pool_strip(const Strip& strip, const ops::PoolScaling& scaling) {
  StripPooler<Form>(strip, scaling).run();
}

template <class T>
PoolStrip choose_form(const ops::PoolTask& task) {
  const bool small = task.height.window * task.width.window <= longest_plain_sum;
  if constexpr (std::is_integral_v<T>) {
    if (!task.averages) return pool_strip<CodeMax<T>>;
    return small ? pool_strip<CodeMean<T>> : pool_strip<WideCodeMean<T>>;
  } else {
    if (!task.averages) return pool_strip<FloatMax<T>>;
    return small ? pool_strip<FloatMean<T>> : pool_strip<CompensatedMean<T>>;
  }
}

/// Computes one output row; `row` counts through all the images. `strip` comes with the tensors' addresses and steps.
/// Each pixel whose window crosses the left or right edge is a strip of its own, and all those between are one strip.
void pool_row(const ops::PoolTask& task, PoolStrip pool, Strip strip, size_t row) {
  const ops::PoolAxis& x = task.width;
  const size_t y = row % task.height.outputs;
  const size_t pixel_bytes = strip.column_step;
  const std::byte* from =
      strip.from + (row / task.height.outputs * task.height.size + task.height.begin(y)) * strip.row_step;
  strip.to += row * x.outputs * pixel_bytes;
  strip.rows = task.height.end(y) - task.height.begin(y);
  for (size_t column = 0; column < x.outputs;) {
    strip.from = from + x.begin(column) * pixel_bytes;
    strip.columns = x.end(column) - x.begin(column);
    const size_t pixels = strip.columns < x.window ? 1 : (x.size - x.end(column)) / x.stride + 1;
    // At a stride of 1, consecutive outputs read consecutive bytes, so the strip can be treated as one very long pixel.
    strip.pixels = x.stride == 1 ? 1 : pixels;
    strip.pixel_bytes = pixels / strip.pixels * pixel_bytes;
    pool(strip, task.scaling);
    strip.to += pixels * pixel_bytes;
    column += pixels;
  }
}

Kernel build(const Problem& problem, const Host& host, bool non_temporal) {
  using enum DataType;
  const ops::PoolTask task(problem);
  const PoolStrip pool = with_storage<f32, f16, bf16, qasymm8, qasymm8_signed>(
      problem.output.dtype, [&]<class T>() { return choose_form<T>(task); });
  const size_t rows = task.images * task.height.outputs;
  const Partition partition(host, rows, problem.inputs[0].elements() / rows + 1);
  const size_t pixel_bytes = task.channels * size_of(problem.output.dtype);
  return [=, input_bytes = problem.inputs[0].bytes()](const Arguments& arguments) {
    const auto* from = arguments.inputs[0].host<const std::byte>();
    auto* to = arguments.output.host<std::byte>();
    const Strip all{
        .from = from,
        .to = to,
        .pixel_step = task.width.stride * pixel_bytes,
        .row_step = task.width.size * pixel_bytes,
        .column_step = pixel_bytes,
        .input_end = from + input_bytes,
        .non_temporal = non_temporal && (reinterpret_cast<std::uintptr_t>(to) | pixel_bytes) % cache_line_bytes == 0};
    partition.run([&](size_t begin, size_t end, size_t /*part*/) {
      for (size_t row = begin; row < end; ++row) pool_row(task, pool, all, row);
    });
  };
}

}  // namespace

Variants pool2d(const Problem& problem, const Host& host) {
  Variants variants{{"vectors", [&] { return build(problem, host, false); }}};
  if (has_non_temporal_stores)
    host.offer_streamed(variants, problem, {"streamed", [&] { return build(problem, host, true); }});
  return variants;
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
