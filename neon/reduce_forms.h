// The arithmetic of each reduction, lane by lane. Part of reduce.cpp, whose loops call:
//   start()                the result of no elements
//   of(value, position)    the result of one
//   merge(earlier, later)  the result of both

/// A result so far. An s32 keeps its bits in `value`.
struct Partial {
  Floats value;
  Ints tag;  ///< A position or an exponent, in the forms that are `tagged`.
};

HWY_INLINE Ints bits_of(Floats v) { return hn::BitCast(di, v); }
HWY_INLINE Floats from_bits(Ints v) { return hn::BitCast(df, v); }
HWY_INLINE Partial untagged(Floats value) { return {value, hn::Zero(di)}; }

struct PlainForm {
  static constexpr bool tagged = false;
  static constexpr bool ordered = false;  ///< It finds a peak, so the values may be negated.
  static HWY_INLINE Partial of(Floats value, Ints /*position*/) { return untagged(value); }
};

struct Sum : PlainForm {
  static HWY_INLINE Partial start() { return untagged(hn::Zero(df)); }
  static HWY_INLINE Partial merge(Partial a, Partial b) { return untagged(a.value + b.value); }
};

struct Squares : Sum {
  static HWY_INLINE Partial of(Floats value, Ints /*position*/) { return untagged(value * value); }
};

struct WrappingSum : Sum {
  static HWY_INLINE Partial merge(Partial a, Partial b) {
    return untagged(hn::BitCast(df, hn::BitCast(du, a.value) + hn::BitCast(du, b.value)));
  }
};

struct Product : PlainForm {
  static HWY_INLINE Partial start() { return untagged(splat(1.0F)); }
  static HWY_INLINE Partial merge(Partial a, Partial b) { return untagged(a.value * b.value); }
};

/// Of whole numbers: value * 2^tag, with a value of 0 or of a size in [1, 2).
struct ScaledProduct : Product {
  static constexpr bool tagged = true;
  static HWY_INLINE Partial merge(Partial a, Partial b) {
    const Floats product = a.value * b.value;
    const Ints shift = hn::Max(hn::ShiftRight<23>(bits_of(hn::Abs(product))) - splat(127), hn::Zero(di));
    return {from_bits(bits_of(product) - hn::ShiftLeft<23>(shift)), a.tag + b.tag + shift};
  }
};

template <bool S32>
struct Peak : PlainForm {
  static constexpr bool ordered = true;
  static HWY_INLINE Partial start() {
    return untagged(S32 ? from_bits(splat(INT32_MIN)) : splat(-std::numeric_limits<float>::infinity()));
  }
  static HWY_INLINE Partial merge(Partial a, Partial b) {
    return untagged(S32 ? from_bits(hn::Max(bits_of(a.value), bits_of(b.value))) : max_or_nan(a.value, b.value));
  }
};

/// If nothing beats the start, every element is the lowest there is, and its position of 0 is right.
template <bool S32>
struct FirstPeak : Peak<S32> {
  static constexpr bool tagged = true;
  static HWY_INLINE Partial of(Floats value, Ints position) { return {value, position}; }
  static HWY_INLINE Partial merge(Partial a, Partial b) {
    const auto stays = S32 ? hn::RebindMask(df, hn::Not(bits_of(b.value) > bits_of(a.value)))
                           : hn::Or(a.value >= b.value, hn::IsNaN(a.value));
    return {hn::IfThenElse(stays, a.value, b.value), hn::IfThenElse(hn::RebindMask(di, stays), a.tag, b.tag)};
  }
};

/// Lane i gets the result of all the lanes of `lines[i]`, which are not merged in order.
template <class Form>
HWY_INLINE Partial merge_lanes(std::array<Partial, lanes>& lines) {
  return merge_each(lines, [](Partial low, Partial high) OPSWEEP_INLINE {
    return Form::merge({hn::ConcatEven(df, high.value, low.value), hn::ConcatEven(di, high.tag, low.tag)},
                       {hn::ConcatOdd(df, high.value, low.value), hn::ConcatOdd(di, high.tag, low.tag)});
  });
}
