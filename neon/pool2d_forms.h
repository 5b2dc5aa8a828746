// The arithmetic of pool2d, on one vector of channels. A tap is one input pixel under a window. The loops in pool2d.cpp
// are compiled once for each form, which has:
//
//   Tag, Stored             The vector as the tensor stores it.
//   Accumulator             The maximum or the sum so far.
//   identity()              The accumulator of no taps.
//   single(v)               The accumulator of one tap.
//   accumulate(acc, v)      Adds a tap.
//   finish(acc)             The output: divided, rescaled and clamped as need be.
//   averages                Whether `finish` divides by the number of taps.
//   takes_small_windows     Whether the form is ever used for 2x2 and 3x3 windows, which have unrolled loops.
//
// The forms are aggregates, because GCC compiles an inherited constructor without the target's instructions.
#if defined(OPSWEEP_NEON_POOL2D_FORMS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_POOL2D_FORMS_H
#undef OPSWEEP_NEON_POOL2D_FORMS_H
#else
#define OPSWEEP_NEON_POOL2D_FORMS_H
#endif

#include <cmath>
#include <limits>

#include "neon/simd/codes.h"
#include "neon/simd/simd.h"
#include "ops/pool2d.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

/// The most taps that the plain means take. So many 8-bit codes sum within int16, and so many float additions err by at
/// most 128 * 2^-24 = 7.7e-6 of the sum of magnitudes, where the operator's bound allows 1e-5.
inline constexpr size_t longest_plain_sum = 128;

/// What a window's sum is divided by.
HWY_INLINE float divisor_of(const ops::PoolScaling& scaling, size_t taps) {
  return scaling.divisor > 0 ? scaling.divisor : static_cast<float>(taps);
}

/// What the forms for floats share.
template <class T>
class FloatPool {
 public:
  using Tag = Narrow<LaneOf<T>>;
  using Stored = hn::Vec<Tag>;
  static constexpr bool takes_small_windows = true;
  static constexpr bool averages = true;

  HWY_INLINE FloatPool(const ops::PoolScaling& scaling, size_t taps)
      : reciprocal_taps_(splat(1.0F / divisor_of(scaling, taps))),
        low_(splat(scaling.low)),
        high_(splat(scaling.high)) {}

  static HWY_INLINE Floats single(Stored v) { return widen<T>(v); }

 protected:
  [[nodiscard]] HWY_INLINE Stored clamped(Floats v) const { return narrow<T>(clamp_or_nan(v, low_, high_)); }
  [[nodiscard]] HWY_INLINE Stored finish_mean(Floats sum) const { return clamped(sum * reciprocal_taps_); }

 private:
  Floats reciprocal_taps_;
  Floats low_;
  Floats high_;
};

template <class T, class Base = FloatPool<T>>
struct FloatMax : Base {
  using Accumulator = Floats;
  static constexpr bool averages = false;
  static HWY_INLINE Accumulator identity() { return splat(-HUGE_VALF); }
  static HWY_INLINE Accumulator accumulate(Accumulator acc, typename Base::Stored v) {
    return max_or_nan(acc, widen<T>(v));
  }
  [[nodiscard]] HWY_INLINE auto finish(Accumulator acc) const { return Base::clamped(acc); }
};

template <class T, class Base = FloatPool<T>>
struct FloatMean : Base {
  using Accumulator = Floats;
  static HWY_INLINE Accumulator identity() { return hn::Zero(df); }
  static HWY_INLINE Accumulator accumulate(Accumulator acc, typename Base::Stored v) { return acc + widen<T>(v); }
  [[nodiscard]] HWY_INLINE auto finish(Accumulator acc) const { return Base::finish_mean(acc); }
};

/// Kahan summation, for large windows. `excess` is what rounding has added to `sum`. After an infinity it would be NaN,
/// and would spoil the sum, so it is reset to 0.
template <class T, class Base = FloatPool<T>>
struct CompensatedMean : Base {
  struct Accumulator {
    Floats sum, excess;
  };
  static constexpr bool takes_small_windows = false;
  static HWY_INLINE Accumulator identity() { return {hn::Zero(df), hn::Zero(df)}; }
  static HWY_INLINE Accumulator single(typename Base::Stored v) { return accumulate(identity(), v); }
  static HWY_INLINE Accumulator accumulate(Accumulator acc, typename Base::Stored v) {
    const Floats term = widen<T>(v) - acc.excess;
    const Floats sum = acc.sum + term;
    const Floats excess = (sum - acc.sum) - term;
    return {sum, hn::IfThenZeroElse(hn::IsNaN(excess), excess)};
  }
  [[nodiscard]] HWY_INLINE auto finish(Accumulator acc) const { return Base::finish_mean(acc.sum); }
};

/// The lower and the upper half of a vector, each widened to lanes of `Wide`.
template <class Wide>
struct Halves {
  hn::Vec<hn::ScalableTag<Wide>> lower, upper;

  template <class V>
  static HWY_INLINE Halves of(V v) {
    const hn::Half<hn::DFromV<V>> half;
    const hn::ScalableTag<Wide> d;
    return {hn::PromoteTo(d, hn::LowerHalf(half, v)), hn::PromoteTo(d, hn::UpperHalf(half, v))};
  }
};

/// Widens again, to a quad of int32.
HWY_INLINE Four<Ints> quarters(Halves<int16_t> v) {
  const auto lower = Halves<int32_t>::of(v.lower);
  const auto upper = Halves<int32_t>::of(v.upper);
  return {lower.lower, lower.upper, upper.lower, upper.upper};
}

/// What the forms for 8-bit codes share.
template <class Code>
class CodePool {
 public:
  using Tag = hn::ScalableTag<Code>;
  using Stored = hn::Vec<Tag>;
  static constexpr bool takes_small_windows = true;
  static constexpr bool averages = true;

  HWY_INLINE CodePool(const ops::PoolScaling& scaling, size_t taps)
      : zeros_(splat(scaling.zero * static_cast<int32_t>(taps))),
        factor_(splat(scaling.factor / divisor_of(scaling, taps))),
        offset_(splat(scaling.divisor > 0 ? scaling.out_offset + (scaling.offset - scaling.out_offset) *
                                                                     (static_cast<float>(taps) / scaling.divisor)
                                          : scaling.offset)),
        low_(static_cast<int32_t>(scaling.low)),
        high_(static_cast<int32_t>(scaling.high)),
        keeps_codes_(scaling.keeps_codes != 0) {}

 protected:
  [[nodiscard]] bool keeps_codes() const { return keeps_codes_; }
  /// Divides by the number of taps, and converts to the output's quantization.
  [[nodiscard]] HWY_INLINE Stored finish_mean(const Four<Ints>& sums) const {
    const auto scale = [&](Ints sum) OPSWEEP_INLINE {
      return round_to_byte(hn::MulAdd(to_float(sum - zeros_), factor_, offset_));
    };
    return hn::BitCast(Tag(), narrow_between<Code>(apply_to_each(scale, sums), low_, high_));
  }

 private:
  Ints zeros_;  ///< The sum of a window that holds only PoolScaling::zero.
  Floats factor_;
  Floats offset_;
  int32_t low_;
  int32_t high_;
  bool keeps_codes_;
};

/// Stays in bytes, unless the output's quantization or its clamp changes the codes.
template <class Code, class Base = CodePool<Code>>
struct CodeMax : Base {
  using Accumulator = typename Base::Stored;
  static constexpr bool averages = false;
  static HWY_INLINE Accumulator identity() { return hn::Set(typename Base::Tag(), std::numeric_limits<Code>::min()); }
  static HWY_INLINE Accumulator single(Accumulator v) { return v; }
  static HWY_INLINE Accumulator accumulate(Accumulator acc, Accumulator v) { return hn::Max(acc, v); }
  [[nodiscard]] HWY_INLINE Accumulator finish(Accumulator acc) const {
    return Base::keeps_codes() ? acc : Base::finish_mean(quarters(Halves<int16_t>::of(acc)));
  }
};

/// Sums in int16: for up to longest_plain_sum taps.
template <class Code, class Base = CodePool<Code>>
struct CodeMean : Base {
  using Accumulator = Halves<int16_t>;
  static HWY_INLINE Accumulator identity() { return single(hn::Zero(typename Base::Tag())); }
  static HWY_INLINE Accumulator single(typename Base::Stored v) { return Accumulator::of(v); }
  static HWY_INLINE Accumulator accumulate(Accumulator acc, typename Base::Stored v) {
    const Accumulator terms = single(v);
    return {acc.lower + terms.lower, acc.upper + terms.upper};
  }
  [[nodiscard]] HWY_INLINE auto finish(Accumulator acc) const { return Base::finish_mean(quarters(acc)); }
};

/// Sums in int32, for larger windows.
template <class Code, class Base = CodePool<Code>>
struct WideCodeMean : Base {
  using Accumulator = Four<Ints>;
  static constexpr bool takes_small_windows = false;
  static HWY_INLINE Accumulator identity() { return single(hn::Zero(typename Base::Tag())); }
  static HWY_INLINE Accumulator single(typename Base::Stored v) { return quarters(Halves<int16_t>::of(v)); }
  static HWY_INLINE Accumulator accumulate(const Accumulator& acc, typename Base::Stored v) {
    return apply_to_each([](Ints a, Ints b) OPSWEEP_INLINE { return a + b; }, acc, single(v));
  }
  [[nodiscard]] HWY_INLINE auto finish(const Accumulator& acc) const { return Base::finish_mean(acc); }
};

}  // namespace
}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
