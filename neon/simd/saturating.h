// The saturating and fixed-point arithmetic of the output stage. NEON has an instruction for each operation, which the
// comments name. x86 emulates them bit for bit.
#if defined(OPSWEEP_NEON_SIMD_SATURATING_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_SIMD_SATURATING_H
#undef OPSWEEP_NEON_SIMD_SATURATING_H
#else
#define OPSWEEP_NEON_SIMD_SATURATING_H
#endif

#include <cstdint>

#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {

#if HWY_ARCH_X86

/// INT32_MIN where v is negative, and INT32_MAX elsewhere.
HWY_INLINE Ints limit_towards(Ints v) { return hn::ShiftRight<31>(v) ^ splat(INT32_MAX); }

/// a + b, saturated: SQADD.
HWY_INLINE Ints saturating_add(Ints a, Ints b) {
  const Ints sum = a + b;
#if HWY_TARGET <= HWY_AVX3
  // The sum overflowed if its sign differs from that of both operands. 0x42 is the truth table of that test.
  const __mmask16 overflowed = _mm512_movepi32_mask(_mm512_ternarylogic_epi32(a.raw, b.raw, sum.raw, 0x42));
  return Ints{_mm512_mask_xor_epi32(sum.raw, overflowed, hn::ShiftRight<31>(a).raw, splat(INT32_MAX).raw)};
#else
  return hn::IfThenElse(((a ^ sum) & (b ^ sum)) < hn::Zero(di), limit_towards(a), sum);
#endif
}

/// v * 2^shift, saturated, for shifts of 0 to 31: SQSHL.
HWY_INLINE Ints saturating_shift_left(Ints v, Ints shift) {
  const Ints shifted = v << shift;
  return hn::IfThenElse((shifted >> shift) == v, shifted, limit_towards(v));
}

/// v * multiplier / 2^(31 + shift), for multipliers of 0 to 2^31 - 1 and shifts of 1 to 31.
///
/// With `RoundsTwice`, the division by 2^31 rounds ties up, and that by 2^shift then rounds ties away from zero.
/// Otherwise there is one rounding, with ties up. Either way, x86 adds a rounding term to the 64-bit product and
/// truncates. The product's upper half is already divided by 2^32, which leaves a shift by `shift` - 1.
template <bool RoundsTwice>
class RightRescale {
 public:
  HWY_INLINE RightRescale(Ints multiplier, Ints shift)
      : multiplier_(multiplier),
        shift_(shift - splat(1)),
        even_rounding_(rounding_term(hn::BitCast(wide, shift) & hn::Set(wide, 31))),
        odd_rounding_(rounding_term(hn::ShiftRight<32>(hn::BitCast(wide, shift)))) {}

  HWY_INLINE Ints operator()(Ints v) const {
    const Ints even = rounded_product(v, multiplier_, even_rounding_);
    const Ints odd = rounded_product(hn::Shuffle2301(v), hn::Shuffle2301(multiplier_), odd_rounding_);
#if HWY_TARGET <= HWY_AVX3
    return Ints{_mm512_mask_shuffle_epi32(odd.raw, 0x5555, even.raw, _MM_PERM_CDAB)} >> shift_;
#else
    return hn::OddEven(odd, hn::Shuffle2301(even)) >> shift_;
#endif
  }

 private:
  static constexpr hn::ScalableTag<std::uint64_t> wide{};
  using Longs = hn::Vec<hn::ScalableTag<std::uint64_t>>;

  /// The rounding term. For one rounding, it is half the divisor: 2^(30 + shift). For two, the first adds 2^30, and for
  /// a negative v the second takes away 2^31 so that its ties go down.
  static HWY_INLINE Longs rounding_term(Longs shift) {
    const Longs half = hn::Set(wide, 1U << 30U);
    return RoundsTwice ? (half << shift) - half : half << shift;
  }

  /// The even lanes' 64-bit products plus their rounding terms. Where v is not negative, the 2^31 above is put back.
  static HWY_INLINE Ints rounded_product(Ints v, Ints multiplier, Longs rounding) {
    if constexpr (RoundsTwice) rounding += hn::AndNot(hn::BitCast(wide, v), hn::Set(wide, 1U << 31U));
    return hn::BitCast(di, hn::BitCast(wide, hn::MulEven(v, multiplier)) + rounding);
  }

  Ints multiplier_;
  Ints shift_;
  Longs even_rounding_;
  Longs odd_rounding_;
};

#else

HWY_INLINE Ints saturating_add(Ints a, Ints b) { return Ints(vqaddq_s32(a.raw, b.raw)); }
HWY_INLINE Ints saturating_shift_left(Ints v, Ints shift) { return Ints(vqshlq_s32(v.raw, shift.raw)); }
/// a * b / 2^31, rounded down: SQDMULH.
HWY_INLINE Ints high_multiply_down(Ints a, Ints b) { return Ints(vqdmulhq_s32(a.raw, b.raw)); }
/// x / 2^shift, with ties rounded up: SRSHL.
HWY_INLINE Ints rounding_shift_right(Ints x, Ints shift) { return Ints(vrshlq_s32(x.raw, vnegq_s32(shift.raw))); }

/// The same results as the x86 class above, in three instructions, or two for a single rounding.
template <bool RoundsTwice>
class RightRescale {
 public:
  HWY_INLINE RightRescale(Ints multiplier, Ints shift) : multiplier_(multiplier), shift_(shift) {}

  HWY_INLINE Ints operator()(Ints v) const {
    if constexpr (!RoundsTwice) return rounding_shift_right(high_multiply_down(v, multiplier_), shift_);
    const Ints product = high_multiply(v, multiplier_);
    // Subtracting 1 from a negative product makes its ties round away from zero.
    return rounding_shift_right(Ints(vsraq_n_s32(product.raw, product.raw, 31)), shift_);
  }

 private:
  Ints multiplier_;
  Ints shift_;
};

#endif

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
