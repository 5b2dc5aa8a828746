// The output stage: turns int32 sums into codes. It is all of requantize, and the last step of a quantized product.
// A sum gets its bias, is rescaled by a fixed-point multiplier and a shift, gets the output's offset, and is clamped:
//
//   const Rescale<Rounding::double_rounding> rescale(multipliers, shifts);
//   const CodeClamp clamp(type, offset, min, max);
//   store(clamp(rescale(saturating_add(sums, biases))), out);
#if defined(OPSWEEP_NEON_OUTPUT_STAGE_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_OUTPUT_STAGE_H
#undef OPSWEEP_NEON_OUTPUT_STAGE_H
#else
#define OPSWEEP_NEON_OUTPUT_STAGE_H
#endif

#include <opsweep/ops/requantize.h>
#include <opsweep/tensor_info.h>

#include <algorithm>
#include <type_traits>

#include "neon/simd/codes.h"
#include "neon/simd/saturating.h"
#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {

/// v * multiplier / 2^(31 + shift) in each lane, for multipliers of 0 to 2^31 - 1 and shifts of -30 to 31.
/// Where the shift is 0 or less, v is first shifted left with saturation, and both modes round just once.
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

/// `RightOnly` promises that every shift is at least 1, as in nearly all networks, and skips the work for the others.
template <Rounding Mode, bool RightOnly = false>
using Rescale = std::conditional_t<RightOnly, RightRescale<Mode == Rounding::double_rounding>, AnyRescale<Mode>>;

/// Adds an offset within +-65535, clamps to [min, max], and saturates to a type.
class CodeClamp {
 public:
  CodeClamp(DataType type, int32_t offset, int32_t min, int32_t max)
      : offset_(offset),
        low_(std::clamp(min, code_range(type).lowest, code_range(type).highest)),
        high_(std::clamp(max, code_range(type).lowest, code_range(type).highest)) {}

  /// Clamps before it adds the offset, so that the sum cannot overflow.
  HWY_INLINE Ints operator()(Ints scaled) const {
    return hn::Min(hn::Max(scaled, splat(low_ - offset_)), splat(high_ - offset_)) + splat(offset_);
  }

  /// The same for a quad, narrowed to 8-bit codes. `RightOnly` says that such a Rescale made the values. They are then
  /// within +-2^30, so adding the offset needs no saturation.
  template <class Code, bool RightOnly>
  [[nodiscard]] HWY_INLINE Bytes to_bytes(const Four<Ints>& scaled) const {
    const auto add_offset = [&](Ints v) OPSWEEP_INLINE {
      return RightOnly ? v + splat(offset_) : saturating_add(v, splat(offset_));
    };
    return narrow_between<Code>(apply_to_each(add_offset, scaled), low_, high_);
  }

 private:
  int32_t offset_;
  int32_t low_;
  int32_t high_;
};

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
