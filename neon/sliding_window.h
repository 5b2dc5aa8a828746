// The innermost loop of sliding_loops.h, on x86. One vector of channels moves along a row, with its weights in
// registers. Each column of inputs is loaded once, and adds to all the windows that it lies under. The terms that a
// lane adds at once are neighbours down that column.
#if defined(OPSWEEP_NEON_SLIDING_WINDOW_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_SLIDING_WINDOW_H
#undef OPSWEEP_NEON_SLIDING_WINDOW_H
#else
#define OPSWEEP_NEON_SLIDING_WINDOW_H
#endif

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "core/arithmetic.h"
#include "neon/simd/multiply_add.h"
#include "neon/simd/simd.h"
#include "neon/sliding_loops.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

/// The window is `Taps` square, and moves by `Stride` pixels.
template <class Form, size_t Taps, size_t Stride>
class SlidingWindow {
 public:
  static void slide(const SlidingStrip& given) {
    const SlidingStrip strip = given;  // A copy, which the stores cannot change.
    for (size_t column = 0; column < strip.columns; column += lanes) slide_vector(strip, column);
  }

 private:
  using Lane = typename Form::Lane;
  using Vector = VectorOf<Lane>;
  static constexpr bool floats = std::is_same_v<Lane, float>;
  /// The vectors that hold a column.
  static constexpr size_t units = (Taps + Form::unit - 1) / Form::unit;
  /// The windows that are under way at once.
  static constexpr size_t open = (Taps + Stride - 1) / Stride;

  static HWY_INLINE Ints in_each_term(uint8_t code) {
    return hn::BitCast(di, hn::Set(du, code * (Form::unit == 4 ? 0x01010101U : 0x00010001U)));
  }

  static HWY_INLINE Vector load_unit(const SlidingStrip& strip, size_t unit, size_t at) {
    if constexpr (floats) {
      return load(reinterpret_cast<const float*>(strip.rows[unit]) + at);
    } else {
      const auto codes = [&](size_t term) OPSWEEP_INLINE {
        return load(reinterpret_cast<const uint8_t*>(strip.rows[unit * Form::unit + term]) + at);
      };
      Ints terms = codes(0);
      OPSWEEP_UNROLL for (size_t term = 1; term < Form::unit; ++term) {
        if (unit * Form::unit + term < Taps)
          terms |= hn::ShiftLeftSame(codes(term), static_cast<int>(32 / Form::unit * term));
      }
      return terms ^ in_each_term(strip.flip);
    }
  }

  static HWY_INLINE Vector padding(const SlidingStrip& strip) {
    if constexpr (floats) {
      return hn::Zero(df);
    } else {
      return in_each_term(strip.zero);
    }
  }

  static HWY_INLINE void store_sums(Vector sums, const SlidingStrip& strip, Lane* to, size_t count) {
    if constexpr (floats) sums = clamp_or_nan(sums, splat(strip.clamp[0]), splat(strip.clamp[1]));
    // Floats go straight to the output, which has no room for spare lanes.
    const bool partial = floats && count < lanes;
    partial ? store(sums, to, count) : store(sums, to);
  }

  static HWY_INLINE void slide_vector(const SlidingStrip& strip, size_t column) {
    const size_t width = round_up(strip.columns, lanes);
    const Lane* panel = static_cast<const Lane*>(strip.panel) + column;
    const Vector initial = load(panel);
    Vector weights[Taps * units];
    OPSWEEP_UNROLL for (size_t tap = 0; tap < Taps; ++tap) {
      OPSWEEP_UNROLL for (size_t u = 0; u < units; ++u) weights[tap * units + u] =
          load(panel + (1 + tap * units + u) * width);
    }
    Vector sums[open];  // The newest window's come first.
    OPSWEEP_UNROLL for (Vector& sum : sums) sum = initial;
    Lane* out = static_cast<Lane*>(strip.sums) + column;
    size_t x = strip.left;
    for (size_t step = 1; step < strip.pixels + open; ++step) {
      OPSWEEP_UNROLL for (size_t i = open - 1; i > 0; --i) sums[i] = sums[i - 1];
      sums[0] = initial;
      OPSWEEP_UNROLL for (size_t first_tap = 0; first_tap < Stride; ++first_tap, ++x) {
        Vector inputs[units];
        if (HWY_LIKELY(x < strip.row_pixels)) {
          OPSWEEP_UNROLL for (size_t u = 0; u < units; ++u) inputs[u] =
              load_unit(strip, u, x * strip.channels + column);
        } else {
          OPSWEEP_UNROLL for (Vector& input : inputs) input = padding(strip);
        }
        OPSWEEP_UNROLL for (size_t u = 0; u < units; ++u) {
          OPSWEEP_UNROLL for (size_t tap = first_tap; tap < Taps; tap += Stride) sums[tap / Stride] =
              Form::by_lane(sums[tap / Stride], weights[tap * units + u], inputs[u]);
        }
      }
      if (step < open) continue;
      store_sums(sums[open - 1], strip, out, strip.columns - column);
      out += strip.pitch;
    }
  }
};

/// The kernel for a task's window, or null if there is none.
template <class Form>
SlideWindow sliding_window_for(const ops::ProductTask& task) {
  const ops::Side& x = task.x;
  if (x.taps != task.y.taps || x.dilation > 1 || x.stride > 2 || x.in * task.groups < lanes) return nullptr;
  if (x.taps == 3) return x.stride == 1 ? SlidingWindow<Form, 3, 1>::slide : SlidingWindow<Form, 3, 2>::slide;
  if (x.taps == 5) return x.stride == 1 ? SlidingWindow<Form, 5, 1>::slide : SlidingWindow<Form, 5, 2>::slide;
  return nullptr;
}

}  // namespace
}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
