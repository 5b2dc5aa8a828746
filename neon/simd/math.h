// Elementary functions. Part of simd.h.

/// c0 + x (c1 + x (c2 + ...))
template <class... Rest>
HWY_INLINE Floats polynomial(Floats x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(c0);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, splat(c0));
  }
}

/// 2^f for f in [-1/2, 1/2], within 2e-7. Exactly 1 at 0.
HWY_INLINE Floats exp2_fraction(Floats f) {
  return polynomial(f, 1.0F, 0.69314698F, 0.24022242F, 0.055507337F, 0.009671513F, 0.0013264727F);
}

/// 2^t for t <= 127, within 3e-7. Results below 2^-126 may be 0, -inf gives 0, and NaN stays NaN.
HWY_INLINE Floats exp2(Floats t) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  const Floats f = fraction(t);
  return scale_by_power(exp2_fraction(f), t - f);
#else
  // The sum rounds t and leaves the biased exponent in the low bits. At -127 those are 0.
  const Floats magic = splat(0x1.8p23F + 127);
  t = at_least(t, splat(-127.0F));
  const Floats rounded = t + magic;
  return exp2_fraction(t - (rounded - magic)) * hn::BitCast(df, hn::ShiftLeft<23>(hn::BitCast(di, rounded)));
#endif
}

/// ln x for a positive, normal, finite x, within 3e-7. NaN stays NaN.
HWY_INLINE Floats log(Floats x) {
  // x = m 2^e with m in [sqrt(1/2), sqrt 2), and ln m = 2 atanh((m - 1) / (m + 1)).
  const Ints exponent = hn::ShiftRight<23>(hn::BitCast(di, x) - hn::BitCast(di, splat(0.70710678F)));
  const Floats m = hn::BitCast(df, hn::BitCast(di, x) - hn::ShiftLeft<23>(exponent));
  const Floats s = (m - splat(1.0F)) / (m + splat(1.0F));
  const Floats log_m = s * polynomial(s * s, 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9);
  return hn::IfThenElse(hn::IsNaN(x), x, hn::MulAdd(hn::ConvertTo(df, exponent), splat(0.69314718F), log_m));
}

HWY_INLINE Floats to_float(Floats v) { return v; }
HWY_INLINE Floats to_float(Ints v) { return hn::ConvertTo(df, v); }

HWY_INLINE float sum_of_lanes(Floats v) { return hn::GetLane(hn::SumOfLanes(df, v)); }
HWY_INLINE int32_t sum_of_lanes(Ints v) { return hn::GetLane(hn::SumOfLanes(di, v)); }

/// A NaN may be kept or lost.
HWY_INLINE float max_of_lanes(Floats v) { return hn::GetLane(hn::MaxOfLanes(df, v)); }
HWY_INLINE int32_t max_of_lanes(Ints v) { return hn::GetLane(hn::MaxOfLanes(di, v)); }
