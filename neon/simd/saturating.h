// The saturating and fixed-point instructions of NEON that an output stage needs, and their twins on x86.
// Part of neon/output_stage.h.

#if HWY_ARCH_X86

/// The end of int32 on the side of v's sign.
HWY_INLINE Ints limit_towards(Ints v) { return hn::ShiftRight<31>(v) ^ splat(INT32_MAX); }

/// SQADD
HWY_INLINE Ints saturating_add(Ints a, Ints b) {
  const Ints sum = a + b;
  return hn::IfThenElse(((a ^ sum) & (b ^ sum)) < hn::Zero(di), limit_towards(a), sum);
}

/// SQSHL, for shifts of 0 to 31.
HWY_INLINE Ints saturating_shift_left(Ints v, Ints shift) {
  const Ints shifted = v << shift;
  return hn::IfThenElse((shifted >> shift) == v, shifted, limit_towards(v));
}

/// floor(a b / 2^31), as SQDMULH. At most one operand is INT32_MIN.
HWY_INLINE Ints high_multiply_down(Ints a, Ints b) {
  const hn::ScalableTag<std::uint64_t> wide;
  const auto even = hn::BitCast(wide, hn::MulEven(a, b));
  const auto odd = hn::BitCast(wide, hn::MulEven(hn::Shuffle2301(a), hn::Shuffle2301(b)));
  return hn::OddEven(hn::BitCast(di, odd + odd), hn::BitCast(di, hn::ShiftRight<31>(even)));
}

/// x / 2^shift with halves rounded up, as SRSHL, for x below INT32_MAX and shifts of 1 to 31.
HWY_INLINE Ints shift_halves_up(Ints x, Ints shift) { return hn::ShiftRight<1>((x >> (shift - splat(1))) + splat(1)); }

/// rounding_shift, for x strictly inside int32 and shifts of 1 to 31.
HWY_INLINE Ints shift_halves_away(Ints x, Ints shift) { return shift_halves_up(x + hn::ShiftRight<31>(x), shift); }

#else

HWY_INLINE Ints saturating_add(Ints a, Ints b) { return Ints(vqaddq_s32(a.raw, b.raw)); }
HWY_INLINE Ints saturating_shift_left(Ints v, Ints shift) { return Ints(vqshlq_s32(v.raw, shift.raw)); }
HWY_INLINE Ints high_multiply_down(Ints a, Ints b) { return Ints(vqdmulhq_s32(a.raw, b.raw)); }
HWY_INLINE Ints shift_halves_up(Ints x, Ints shift) { return Ints(vrshlq_s32(x.raw, vnegq_s32(shift.raw))); }

HWY_INLINE Ints shift_halves_away(Ints x, Ints shift) {
  return shift_halves_up(Ints(vsraq_n_s32(x.raw, x.raw, 31)), shift);
}

#endif
