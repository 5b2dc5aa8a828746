// Turns int32 sums into codes: requantize, and the last step of quantized products. Include it inside a kernel
// file's Highway namespace, after <opsweep/ops/requantize.h> and simd.h outside it.
//
//   const Rescale<Rounding::double_rounding> rescale(multipliers, shifts);
//   const CodeClamp clamp(type, offset, min, max);
//   store(clamp(rescale(saturating_add(sums, biases))), out);

#include "neon/simd/saturating.h"

/// v * multiplier / 2^(31 + shift), lane by lane. Multipliers are 0 to 2^31 - 1, and shifts -30 to 31.
/// With `RightOnly` every shift is at least 1, as in nearly all networks; NEON then needs 3 instructions, or 2 for
/// a single rounding. Results beyond +-2^28 may be others beyond it, which no code can tell apart.
template <Rounding Mode, bool RightOnly = false>
class Rescale {
 public:
  HWY_INLINE Rescale(Ints multiplier, Ints shift) : multiplier_(multiplier), left_(hn::Zero(di)), right_(shift) {
    if constexpr (!RightOnly) {
      left_ = hn::Max(hn::Neg(shift), hn::Zero(di));
      right_ = hn::Max(shift, splat(Mode == Rounding::single_rounding ? 1 : 0));
    }
    if constexpr (!RightOnly && Mode == Rounding::single_rounding) {
      // The shift does the rounding, so a lane with none to the right gets one, and doubles a factor to match:
      // the multiplier if it has room, else v.
      const auto doubled = shift < splat(1);
      const auto has_room = multiplier < splat(1 << 30);
      multiplier_ = multiplier + hn::IfThenElseZero(hn::And(doubled, has_room), multiplier);
      left_ = left_ + hn::IfThenElseZero(hn::AndNot(has_room, doubled), splat(1));
    }
  }

  HWY_INLINE Ints operator()(Ints v) const {
    if constexpr (!RightOnly) v = saturating_shift_left(v, left_);
    if constexpr (Mode == Rounding::single_rounding) {
      return shift_halves_up(high_multiply_down(v, multiplier_), right_);
    } else if constexpr (RightOnly) {
      return shift_halves_away(high_multiply(v, multiplier_), right_);
    } else {
      return rounding_shift(high_multiply(v, multiplier_), right_);
    }
  }

 private:
  Ints multiplier_;
  Ints left_;
  Ints right_;
};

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

  /// A block of 8-bit codes. NEON clamps after narrowing, at a quarter of the cost.
  template <class Code>
  [[nodiscard]] HWY_INLINE Bytes bytes(const Four<Ints>& scaled) const {
    if constexpr (HWY_ARCH_X86 != 0) {
      return narrow_codes<Code>({(*this)(scaled.a), (*this)(scaled.b), (*this)(scaled.c), (*this)(scaled.d)});
    } else {
      const hn::ScalableTag<Code> d;
      const auto add = [&](Ints v) OPSWEEP_INLINE { return saturating_add(v, splat(offset_)); };
      const auto codes = hn::BitCast(d, narrow_codes<Code>(apply_to_each(add, scaled)));
      return hn::BitCast(db,
                         hn::Clamp(codes, hn::Set(d, static_cast<Code>(low_)), hn::Set(d, static_cast<Code>(high_))));
    }
  }

 private:
  int32_t offset_;
  int32_t low_;
  int32_t high_;
};
