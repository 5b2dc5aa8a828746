// The arithmetic of each reduction, lane by lane. reduce_pieces.h is compiled for each form, which has:
//
//   identity()               The accumulator of no elements.
//   single(value, position)  The accumulator of one element, which is at `position` in its line.
//   merge(earlier, later)    The accumulator of both operands' elements.
//   tagged                   Whether it uses Accumulator::tag.
//   finds_max                Whether it compares elements. A minimum is a maximum with the order reversed.
#if defined(OPSWEEP_NEON_REDUCE_FORMS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_REDUCE_FORMS_H
#undef OPSWEEP_NEON_REDUCE_FORMS_H
#else
#define OPSWEEP_NEON_REDUCE_FORMS_H
#endif

#include <array>
#include <cstdint>
#include <limits>

#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

/// The result so far, for each lane. For s32, `value` holds the bits of the integers.
struct Accumulator {
  Floats value;
  Ints tag;  ///< A position or an exponent, in the forms that are `tagged`.
};

HWY_INLINE Ints bits_of(Floats v) { return hn::BitCast(di, v); }
HWY_INLINE Floats from_bits(Ints v) { return hn::BitCast(df, v); }
HWY_INLINE Accumulator untagged(Floats value) { return {value, hn::Zero(di)}; }

/// Defaults for the forms below.
struct FormDefaults {
  static constexpr bool tagged = false;
  static constexpr bool finds_max = false;
  static HWY_INLINE Accumulator single(Floats value, Ints /*position*/) { return untagged(value); }
};

struct Sum : FormDefaults {
  static HWY_INLINE Accumulator identity() { return untagged(hn::Zero(df)); }
  static HWY_INLINE Accumulator merge(Accumulator a, Accumulator b) { return untagged(a.value + b.value); }
};

struct SumOfSquares : Sum {
  static HWY_INLINE Accumulator single(Floats value, Ints /*position*/) { return untagged(value * value); }
};

/// For s32.
struct WrappingSum : Sum {
  static HWY_INLINE Accumulator merge(Accumulator a, Accumulator b) {
    return untagged(hn::BitCast(df, hn::BitCast(du, a.value) + hn::BitCast(du, b.value)));
  }
};

struct Product : FormDefaults {
  static HWY_INLINE Accumulator identity() { return untagged(splat(1.0F)); }
  static HWY_INLINE Accumulator merge(Accumulator a, Accumulator b) { return untagged(a.value * b.value); }
};

/// The product of codes less their offset, which would soon overflow a float. It is kept as value * 2^tag: each merge
/// moves the exponent to the tag, and leaves a value that is 0 or has a magnitude in [1, 2).
struct ScaledProduct : Product {
  static constexpr bool tagged = true;
  static HWY_INLINE Accumulator merge(Accumulator a, Accumulator b) {
    const Floats product = a.value * b.value;
    const Ints shift = hn::Max(hn::ShiftRight<23>(bits_of(hn::Abs(product))) - splat(127), hn::Zero(di));
    return {from_bits(bits_of(product) - hn::ShiftLeft<23>(shift)), a.tag + b.tag + shift};
  }
};

/// NaN wins.
template <bool S32>
struct Max : FormDefaults {
  static constexpr bool finds_max = true;
  static HWY_INLINE Accumulator identity() {
    return untagged(S32 ? from_bits(splat(INT32_MIN)) : splat(-std::numeric_limits<float>::infinity()));
  }
  static HWY_INLINE Accumulator merge(Accumulator a, Accumulator b) {
    return untagged(S32 ? from_bits(hn::Max(bits_of(a.value), bits_of(b.value))) : max_or_nan(a.value, b.value));
  }
};

/// The maximum, tagged with its position. The earlier operand wins a tie, and the first NaN beats everything.
/// If no element beats the identity, they all equal it, and so its position of 0 is right.
template <bool S32>
struct ArgMax : Max<S32> {
  static constexpr bool tagged = true;
  static HWY_INLINE Accumulator single(Floats value, Ints position) { return {value, position}; }
  static HWY_INLINE Accumulator merge(Accumulator a, Accumulator b) {
    const auto keeps_earlier = S32 ? hn::RebindMask(df, hn::Not(bits_of(b.value) > bits_of(a.value)))
                                   : hn::Or(a.value >= b.value, hn::IsNaN(a.value));
    return {hn::IfThenElse(keeps_earlier, a.value, b.value),
            hn::IfThenElse(hn::RebindMask(di, keeps_earlier), a.tag, b.tag)};
  }
};

/// Adds one element to each lane's accumulator.
template <class Form>
HWY_INLINE Accumulator accumulate(Accumulator acc, Floats value, Ints position) {
  return Form::merge(acc, Form::single(value, position));
}

/// Lane i of the result merges all the lanes of `lines[i]`. A lane's elements are spread along the line, so the order
/// of the elements is lost, and this does not suit ArgMax.
template <class Form>
HWY_INLINE Accumulator merge_lanes(std::array<Accumulator, lanes>& lines) {
  return merge_each(lines, [](Accumulator low, Accumulator high) OPSWEEP_INLINE {
    return Form::merge({hn::ConcatEven(df, high.value, low.value), hn::ConcatEven(di, high.tag, low.tag)},
                       {hn::ConcatOdd(df, high.value, low.value), hn::ConcatOdd(di, high.tag, low.tag)});
  });
}

}  // namespace
}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
