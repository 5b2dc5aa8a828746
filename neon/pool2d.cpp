#include "ops/pool2d.h"

#include <cmath>

#include "neon/host.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/pool2d.cpp"
#include <hwy/foreach_target.h>

#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {

#include "neon/simd/codes.h"

namespace {

#include "neon/pool2d_forms.h"

/// Neighbouring outputs whose windows have one size. Distances are in bytes.
struct Strip {
  const std::byte* from;
  std::byte* to;
  size_t pixels;
  size_t pixel_step;  ///< From one window to the next.
  size_t length;      ///< Of a pixel's outputs.
  size_t rows;
  size_t row_step;
  size_t columns;
  size_t column_step;
  const std::byte* input_end;
  bool stream;
};

/// Calls `visit` with each tap of the window at `from`. A `Side` that is known unrolls the loops.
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

template <class Form>
class StripPooler {
 public:
  HWY_INLINE StripPooler(const Strip& strip, const ops::PoolScaling& scaling)
      : strip_(strip),
        form_{{scaling, Form::sums ? strip.rows * strip.columns : 1}},
        count_(std::min(strip.length, width) / sizeof(Lane)) {}

  /// Spare lanes read the next pixel, and are not stored. Only at the input's end is there none to read.
  HWY_INLINE void run() const {
    const size_t reach = (strip_.rows - 1) * strip_.row_step + (strip_.columns - 1) * strip_.column_step + width;
    const auto room = static_cast<size_t>(strip_.input_end - strip_.from);
    size_t whole = strip_.pixels;
    while (whole > 0 && (whole - 1) * strip_.pixel_step + reach > room) --whole;
    if (whole < 4 && strip_.length < 4 * width) whole = 0;

    if (Form::has_small_windows && strip_.rows == 3 && strip_.columns == 3) {
      by_fours<Form::has_small_windows ? 3 : 0>(whole);
    } else {
      by_fours<0>(whole);
    }
    for (size_t pixel = whole; pixel < strip_.pixels; ++pixel) singly(pixel);
  }

 private:
  using Lane = hn::TFromD<typename Form::Tag>;
  using Total = typename Form::Total;
  static constexpr typename Form::Tag d{};
  static constexpr size_t width = hn::MaxLanes(d) * sizeof(Lane);

  /// Four vectors of one pixel at a time, or one of four pixels. A last step overlaps the one before it.
  template <size_t Side>
  HWY_INLINE void by_fours(size_t pixels) const {
    const bool across = pixels >= 4 && strip_.length % (4 * width) != 0 && strip_.length < 32 * width;
    const size_t group = across ? 4 : 1;
    const size_t step = across ? width : 4 * width;
    const size_t apart = across ? strip_.pixel_step : width;
    const size_t outputs_apart = across ? strip_.length : width;
    for (size_t next = 0; next < pixels; next += group) {
      const size_t pixel = std::min(next, pixels - group);
      for (size_t done = 0; done < strip_.length; done += step) {
        const size_t at = std::min(done, strip_.length - std::min(strip_.length, step));
        Four<Total> totals{Form::none(), Form::none(), Form::none(), Form::none()};
        for_taps<Side>(strip_, strip_.from + pixel * strip_.pixel_step + at,
                       [&](const std::byte* tap, bool first) OPSWEEP_INLINE {
                         const auto add = [&](Total total, size_t slot) OPSWEEP_INLINE {
                           const auto stored = hn::LoadU(d, reinterpret_cast<const Lane*>(tap + slot * apart));
                           return first ? Form::one(stored) : Form::add(total, stored);
                         };
                         totals = apply_to_each(add, totals, Four<size_t>{0, 1, 2, 3});
                       });
        std::byte* to = strip_.to + pixel * strip_.length + at;
        put(totals.a, to);
        put(totals.b, to + outputs_apart);
        put(totals.c, to + 2 * outputs_apart);
        put(totals.d, to + 3 * outputs_apart);
      }
    }
  }

  HWY_INLINE void singly(size_t pixel) const {
    for (size_t done = 0; done < strip_.length; done += width) {
      const size_t at = std::min(done, strip_.length - count_ * sizeof(Lane));
      Total total = Form::none();
      for_taps<0>(strip_, strip_.from + pixel * strip_.pixel_step + at,
                  [&](const std::byte* tap, bool /*first*/) OPSWEEP_INLINE {
                    total = Form::add(total, load_first(d, reinterpret_cast<const Lane*>(tap), count_));
                  });
      put(total, strip_.to + pixel * strip_.length + at);
    }
  }

  HWY_INLINE void put(Total total, std::byte* to) const {
    const auto result = form_.result(total);
    if (count_ == hn::MaxLanes(d)) {
      // No streamed store is narrower than 16 bytes.
      store_whole(result, d, reinterpret_cast<Lane*>(to), width >= 16 && strip_.stream);
    } else {
      store_first(result, d, reinterpret_cast<Lane*>(to), count_);
    }
  }

  Strip strip_;
  Form form_;
  size_t count_;  ///< Lanes in use.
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

/// A row of the output: each pixel at an edge is a strip, and all between them are one.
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
    // At a stride of 1, the pixels are as one with all their channels.
    strip.pixels = x.stride == 1 ? 1 : pixels;
    strip.length = pixels / strip.pixels * pixel_bytes;
    pool(strip, task.scaling);
    strip.to += pixels * pixel_bytes;
    column += pixels;
  }
}

Kernel build(const Problem& problem, const Host& host, bool stream) {
  using enum DataType;
  const ops::PoolTask task(problem);
  const PoolStrip pool = with_storage<f32, f16, qasymm8, qasymm8_signed>(
      problem.output.dtype, [&]<class T>() { return choose_form<T>(task); });
  const size_t rows = task.images * task.height.outputs;
  const Partition partition(host, rows, problem.inputs[0].elements() / rows + 1);
  const size_t pixel_bytes = task.channels * size_of(problem.output.dtype);
  return [=, input_bytes = problem.inputs[0].bytes()](const Arguments& arguments) {
    const auto* from = arguments.inputs[0].host<const std::byte>();
    auto* to = arguments.output.host<std::byte>();
    const Strip all{.from = from,
                    .to = to,
                    .pixel_step = task.width.stride * pixel_bytes,
                    .row_step = task.width.size * pixel_bytes,
                    .column_step = pixel_bytes,
                    .input_end = from + input_bytes,
                    .stream = stream && (reinterpret_cast<std::uintptr_t>(to) | pixel_bytes) % 64 == 0};
    partition.run([&](size_t begin, size_t end, size_t /*part*/) {
      for (size_t row = begin; row < end; ++row) pool_row(task, pool, all, row);
    });
  };
}

}  // namespace

Variants pool2d(const Problem& problem, const Host& host) {
  Variants variants{{"vectors", [&] { return build(problem, host, false); }}};
  if (has_streaming_stores)
    host.offer_streamed(variants, problem, {"streamed", [&] { return build(problem, host, true); }});
  return variants;
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
