// The saturating and fixed-point instructions of NEON that an output stage needs, and their twins on x86.
// Part of neon/output_stage.h.

#if HWY_ARCH_X86

/// The end of int32 on the side of v's sign.
HWY_INLINE Ints limit_towards(Ints v) { return hn::ShiftRight<31>(v) ^ splat(INT32_MAX); }

/// SQADD
HWY_INLINE Ints saturating_add(Ints a, Ints b) {
  const Ints sum = a + b;
#if HWY_TARGET <= HWY_AVX3
  // The sum overflowed where its sign differs from both of theirs.
  const __mmask16 over = _mm512_movepi32_mask(_mm512_ternarylogic_epi32(a.raw, b.raw, sum.raw, 0x42));
  return Ints{_mm512_mask_xor_epi32(sum.raw, over, hn::ShiftRight<31>(a).raw, splat(INT32_MAX).raw)};
#else
  return hn::IfThenElse(((a ^ sum) & (b ^ sum)) < hn::Zero(di), limit_towards(a), sum);
#endif
}

/// SQSHL, for shifts of 0 to 31.
HWY_INLINE Ints saturating_shift_left(Ints v, Ints shift) {
  const Ints shifted = v << shift;
  return hn::IfThenElse((shifted >> shift) == v, shifted, limit_towards(v));
}

/// v * multiplier / 2^(31 + shift) for shifts of 1 to 31, with the halves of its roundings added to the whole product.
template <bool RoundsTwice>
class RightRescale {
 public:
  HWY_INLINE RightRescale(Ints multiplier, Ints shift)
      : multiplier_(multiplier),
        shift_(shift - splat(1)),
        even_halves_(halves(hn::BitCast(wide, shift) & hn::Set(wide, 31))),
        odd_halves_(halves(hn::ShiftRight<32>(hn::BitCast(wide, shift)))) {}

  HWY_INLINE Ints operator()(Ints v) const {
    const Ints even = rounded_product(v, multiplier_, even_halves_);
    const Ints odd = rounded_product(hn::Shuffle2301(v), hn::Shuffle2301(multiplier_), odd_halves_);
#if HWY_TARGET <= HWY_AVX3
    return Ints{_mm512_mask_shuffle_epi32(odd.raw, 0x5555, even.raw, _MM_PERM_CDAB)} >> shift_;
#else
    return hn::OddEven(odd, hn::Shuffle2301(even)) >> shift_;
#endif
  }

 private:
  static constexpr hn::ScalableTag<std::uint64_t> wide{};
  using Longs = hn::Vec<hn::ScalableTag<std::uint64_t>>;

  /// Those of a negative v, whose second rounding takes halves down.
  static HWY_INLINE Longs halves(Longs shift) {
    const Longs first = hn::Set(wide, 1U << 30U);
    return RoundsTwice ? (first << shift) - first : first << shift;
  }

  static HWY_INLINE Ints rounded_product(Ints v, Ints multiplier, Longs added) {
    if constexpr (RoundsTwice) added += hn::AndNot(hn::BitCast(wide, v), hn::Set(wide, 1U << 31U));
    return hn::BitCast(di, hn::BitCast(wide, hn::MulEven(v, multiplier)) + added);
  }

  Ints multiplier_;
  Ints shift_;
  Longs even_halves_;
  Longs odd_halves_;
};

#else

HWY_INLINE Ints saturating_add(Ints a, Ints b) { return Ints(vqaddq_s32(a.raw, b.raw)); }
HWY_INLINE Ints saturating_shift_left(Ints v, Ints shift) { return Ints(vqshlq_s32(v.raw, shift.raw)); }
HWY_INLINE Ints high_multiply_down(Ints a, Ints b) { return Ints(vqdmulhq_s32(a.raw, b.raw)); }
HWY_INLINE Ints shift_halves_up(Ints x, Ints shift) { return Ints(vrshlq_s32(x.raw, vnegq_s32(shift.raw))); }

/// 3 instructions, or 2 for a single rounding.
template <bool RoundsTwice>
class RightRescale {
 public:
  HWY_INLINE RightRescale(Ints multiplier, Ints shift) : multiplier_(multiplier), shift_(shift) {}

  HWY_INLINE Ints operator()(Ints v) const {
    if constexpr (!RoundsTwice) return shift_halves_up(high_multiply_down(v, multiplier_), shift_);
    const Ints product = high_multiply(v, multiplier_);
    return shift_halves_up(Ints(vsraq_n_s32(product.raw, product.raw, 31)), shift_);
  }

 private:
  Ints multiplier_;
  Ints shift_;
};

#endif
