// Turns int32 sums into codes: requantize, and the last step of quantized products. Include it inside a kernel
// file's Highway namespace, after <opsweep/ops/requantize.h> and simd.h outside it.
//
//   const Rescale<Rounding::double_rounding> rescale(multipliers, shifts);
//   const CodeClamp clamp(type, offset, min, max);
//   store(clamp(rescale(saturating_add(sums, biases))), out);

#include "neon/simd/codes.h"
#include "neon/simd/saturating.h"

/// v * multiplier / 2^(31 + shift), lane by lane. Multipliers are 0 to 2^31 - 1, and shifts -30 to 31.
/// With one rounding, as with two, a lane with no shift to the right has only that of the product.
template <Rounding Mode>
class AnyRescale {
 public:
  HWY_INLINE AnyRescale(Ints multiplier, Ints shift)
      : multiplier_(multiplier),
        left_(hn::Max(hn::Neg(shift), hn::Zero(di))),
        shift_(shift),
        right_(multiplier, hn::Max(shift, splat(1))) {}

  HWY_INLINE Ints operator()(Ints v) const {
    return hn::IfThenElse(shift_ > hn::Zero(di), right_(v),
                          high_multiply(saturating_shift_left(v, left_), multiplier_));
  }

 private:
  Ints multiplier_;
  Ints left_;
  Ints shift_;
  RightRescale<Mode == Rounding::double_rounding> right_;
};

/// With `RightOnly` every shift is at least 1, as in nearly all networks.
template <Rounding Mode, bool RightOnly = false>
using Rescale = std::conditional_t<RightOnly, RightRescale<Mode == Rounding::double_rounding>, AnyRescale<Mode>>;

/// Adds an offset within +-65535, clamps to [min, max], and saturates to a type.
class CodeClamp {
 public:
  CodeClamp(DataType type, int32_t offset, int32_t min, int32_t max)
      : offset_(offset),
        low_(std::clamp(min, code_range(type).lowest, code_range(type).highest)),
        high_(std::clamp(max, code_range(type).lowest, code_range(type).highest)) {}

  HWY_INLINE Ints operator()(Ints scaled) const {
    return hn::Min(hn::Max(scaled, splat(low_ - offset_)), splat(high_ - offset_)) + splat(offset_);
  }

  /// A block of 8-bit codes. Clamping after narrowing costs a quarter.
  /// With `RightOnly` the values are those of such a Rescale, which leave room for the offset.
  template <class Code, bool RightOnly>
  [[nodiscard]] HWY_INLINE Bytes bytes(const Four<Ints>& scaled) const {
    const auto add = [&](Ints v)
                         OPSWEEP_INLINE { return RightOnly ? v + splat(offset_) : saturating_add(v, splat(offset_)); };
    return narrow_between<Code>(apply_to_each(add, scaled), low_, high_);
  }

 private:
  int32_t offset_;
  int32_t low_;
  int32_t high_;
};
