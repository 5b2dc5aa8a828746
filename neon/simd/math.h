// Elementary functions on vectors of floats. Errors are relative, and hold on every target, with or without a fused
// multiply-add. tests/unit/simd_test.cpp checks those of exp2 and log.
#if defined(OPSWEEP_NEON_SIMD_MATH_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_SIMD_MATH_H
#undef OPSWEEP_NEON_SIMD_MATH_H
#else
#define OPSWEEP_NEON_SIMD_MATH_H
#endif

#include "neon/simd/primitives.h"
#include "neon/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {

/// c0 + x (c1 + x (c2 + ...)), by Horner's rule.
template <class... Rest>
HWY_INLINE Floats polynomial(Floats x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(c0);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, splat(c0));
  }
}

/// 2^f for f in [-1/2, 1/2], within 2e-7: a polynomial fitted to that range. It is exactly 1 at 0.
HWY_INLINE Floats exp2_fraction(Floats f) {
  return polynomial(f, 1.0F, 0.69314698F, 0.24022242F, 0.055507337F, 0.009671513F, 0.0013264727F);
}

/// t = whole + fraction, exactly, where `whole` is the integer nearest to t. Then 2^t = 2^whole * 2^fraction.
struct Exp2Split {
  Floats fraction;  ///< From -1/2 to 1/2.
  Floats whole;     ///< Encoded as times_power_of_two needs it.
};

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3

/// For any t: AVX-512's scaling underflows by itself, and needs no lower limit.
HWY_INLINE Exp2Split split_exponent(Floats t, float /*lowest*/) {
  const Floats f = fraction(t);
  return {f, t - f};
}

HWY_INLINE Floats times_power_of_two(Floats v, const Exp2Split& split) { return scale_by_power(v, split.whole); }

#else

/// For t <= 127. A t below `lowest`, which must be at least -127, is raised to it.
HWY_INLINE Exp2Split split_exponent(Floats t, float lowest) {
  // Floats near 1.5 * 2^23 are 1 apart, so adding that rounds t to an integer and leaves it in the low bits.
  // The 127 is a float's exponent bias.
  const Floats magic = splat(0x1.8p23F + 127);
  t = at_least(t, splat(lowest));
  const Floats rounded = t + magic;
  return {t - (rounded - magic), rounded};
}

/// Shifting the biased integer into the exponent field gives 2^whole, or 0 for a `whole` of -127.
HWY_INLINE Floats times_power_of_two(Floats v, const Exp2Split& split) {
  return v * hn::BitCast(df, hn::ShiftLeft<23>(hn::BitCast(di, split.whole)));
}

#endif

/// 2^t for t <= 127, within 3e-7. A result below 2^-126 may be 0, -inf gives 0, and NaN stays NaN.
HWY_INLINE Floats exp2(Floats t) {
  const Exp2Split split = split_exponent(t, -127.0F);
  return times_power_of_two(exp2_fraction(split.fraction), split);
}

/// ln x for a positive, normal, finite x, within 3e-7. NaN stays NaN.
HWY_INLINE Floats log(Floats x) {
  // Write x = m 2^exponent with m in [sqrt(1/2), sqrt 2). Then ln x = exponent ln 2 + ln m, and ln m = 2 atanh(s) for
  // s = (m - 1) / (m + 1). Since |s| < 0.172, five terms of atanh's Taylor series are enough.
  const Ints exponent = hn::ShiftRight<23>(hn::BitCast(di, x) - hn::BitCast(di, splat(0.70710678F)));
  const Floats m = hn::BitCast(df, hn::BitCast(di, x) - hn::ShiftLeft<23>(exponent));
  const Floats s = (m - splat(1.0F)) / (m + splat(1.0F));
  const Floats log_m = s * polynomial(s * s, 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9);
  return hn::IfThenElse(hn::IsNaN(x), x, hn::MulAdd(hn::ConvertTo(df, exponent), splat(0.69314718F), log_m));
}

/// Lets a kernel treat either kind of VectorOf alike. Integers up to 2^24 convert exactly.
HWY_INLINE Floats to_float(Floats v) { return v; }
HWY_INLINE Floats to_float(Ints v) { return hn::ConvertTo(df, v); }

HWY_INLINE float sum_of_lanes(Floats v) { return hn::GetLane(hn::SumOfLanes(df, v)); }
HWY_INLINE int32_t sum_of_lanes(Ints v) { return hn::GetLane(hn::SumOfLanes(di, v)); }

/// If a lane is NaN, the result may or may not be.
HWY_INLINE float max_of_lanes(Floats v) { return hn::GetLane(hn::MaxOfLanes(df, v)); }
HWY_INLINE int32_t max_of_lanes(Ints v) { return hn::GetLane(hn::MaxOfLanes(di, v)); }

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
