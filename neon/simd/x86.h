// The primitives on SSSE3, AVX2 and AVX-512. primitives.h says what each one does.
// An AVX-512 intrinsic with the mask 0xFFFF acts on all 16 lanes.
#if defined(OPSWEEP_NEON_SIMD_X86_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_SIMD_X86_H
#undef OPSWEEP_NEON_SIMD_X86_H
#else
#define OPSWEEP_NEON_SIMD_X86_H
#endif

#include <cstdint>
#include <type_traits>

#include "neon/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {

inline constexpr bool has_non_temporal_stores = true;

// MAXPS and MINPS return their second operand if either is NaN, so the order of the operands matters here.
HWY_INLINE Floats at_least(Floats v, Floats low) { return hn::Max(low, v); }
HWY_INLINE Floats at_most(Floats v, Floats high) { return hn::Min(high, v); }

// `a` is usually an accumulator, and testing `b` keeps the test out of its chain of dependent instructions.
HWY_INLINE Floats max_or_nan(Floats a, Floats b) {
#if HWY_TARGET <= HWY_AVX3
  return Floats{_mm512_mask_max_ps(b.raw, _mm512_cmp_ps_mask(b.raw, b.raw, _CMP_ORD_Q), b.raw, a.raw)};
#else
  return hn::IfThenElse(hn::IsNaN(b), b, hn::Max(b, a));
#endif
}
HWY_INLINE Floats min_or_nan(Floats a, Floats b) { return hn::IfThenElse(hn::IsNaN(b), b, hn::Min(b, a)); }

HWY_INLINE Ints round_to_int(Floats v) {
#if HWY_TARGET <= HWY_AVX3
  return Ints{_mm512_maskz_cvtps_epi32(0xFFFF, v.raw)};
#elif HWY_TARGET == HWY_AVX2
  return Ints{_mm256_cvtps_epi32(v.raw)};
#else
  return Ints{_mm_cvtps_epi32(v.raw)};
#endif
}

#if HWY_TARGET <= HWY_AVX2

HWY_INLINE Floats from_half(hn::Vec<Narrow<uint16_t>> bits) {
  return hn::PromoteTo(df, hn::BitCast(Narrow<hwy::float16_t>(), bits));
}

HWY_INLINE hn::Vec<Narrow<uint16_t>> to_half(Floats v) {
  return hn::BitCast(Narrow<uint16_t>(), hn::DemoteTo(Narrow<hwy::float16_t>(), v));
}

#else

// SSSE3 has no f16 conversions, and Highway's emulation loads infinity as 65536 and truncates when it stores.
// An f16 has 10 fraction bits and an exponent bias of 15; a float has 23 and 127. Hence the shifts by 13, and 112.

HWY_INLINE Floats from_half(hn::Vec<Narrow<uint16_t>> bits) {
  const Ints wide = hn::PromoteTo(di, bits);
  const Ints magnitude = wide & splat(0x7FFF);
  // Below 0x400 the value is subnormal: its bits count multiples of 2^-24.
  const Floats subnormal = hn::ConvertTo(df, magnitude) * splat(0x1p-24F);
  // Above 0x7BFF it is infinite or NaN, and the exponent must go from 31 to 255.
  const Ints rebias = hn::IfThenElse(magnitude > splat(0x7BFF), splat(224 << 23), splat(112 << 23));
  const Ints normal = hn::ShiftLeft<13>(magnitude) + rebias;
  const Ints value = hn::IfThenElse(magnitude < splat(0x400), hn::BitCast(di, subnormal), normal);
  return hn::BitCast(df, value | hn::ShiftLeft<16>(wide ^ magnitude));
}

HWY_INLINE hn::Vec<Narrow<uint16_t>> to_half(Floats v) {
  // 65536 becomes infinity. 2^-14 is the smallest normal f16, and the subnormals share its spacing.
  const Floats magnitude = hn::Min(hn::Abs(v), splat(65536.0F));
  const Ints exponent = hn::BitCast(di, hn::Max(magnitude, splat(0x1p-14F))) & splat(0xFF << 23);
  // Adding 2^(exponent + 13) rounds to f16's precision, and leaves the significand in the low bits.
  const Ints rounded = hn::BitCast(di, magnitude + hn::BitCast(df, exponent + splat(13 << 23)));
  // The significand's leading 1 carries into the exponent, so the bias to remove is 113 rather than 112.
  const Ints finite = hn::ShiftRight<13>(exponent - splat(113 << 23)) + (rounded & splat(0xFFF));
  const Ints value = hn::IfThenElse(hn::RebindMask(di, hn::IsNaN(v)), splat(0x7E00), finite);
  // Extending the sign keeps the value within int16, so the saturating pack changes no bit.
  const Ints sign = hn::ShiftRight<16>(hn::BitCast(di, v) & splat(INT32_MIN));
  return hn::BitCast(Narrow<uint16_t>(), hn::DemoteTo(Narrow<int16_t>(), value | sign));
}

#endif

template <class Code>
HWY_INLINE Four<Ints> widen_codes(const Code* from) {
  const Narrow<Code> d;
  return {hn::PromoteTo(di, hn::LoadU(d, from)), hn::PromoteTo(di, hn::LoadU(d, from + lanes)),
          hn::PromoteTo(di, hn::LoadU(d, from + 2 * lanes)), hn::PromoteTo(di, hn::LoadU(d, from + 3 * lanes))};
}

template <class Code>
HWY_INLINE Bytes narrow_codes(const Four<Ints>& v) {
  constexpr bool is_signed = std::is_signed_v<Code>;
#if HWY_TARGET <= HWY_AVX3
  const __m512i low = _mm512_packs_epi32(v.a.raw, v.b.raw);
  const __m512i high = _mm512_packs_epi32(v.c.raw, v.d.raw);
  // The packs interleave their operands 128 bits at a time. The permutation restores the order.
  return Bytes{
      _mm512_maskz_permutexvar_epi32(0xFFFF, _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15),
                                     is_signed ? _mm512_packs_epi16(low, high) : _mm512_packus_epi16(low, high))};
#elif HWY_TARGET == HWY_AVX2
  const __m256i low = _mm256_packs_epi32(v.a.raw, v.b.raw);
  const __m256i high = _mm256_packs_epi32(v.c.raw, v.d.raw);
  return Bytes{_mm256_permutevar8x32_epi32(is_signed ? _mm256_packs_epi16(low, high) : _mm256_packus_epi16(low, high),
                                           _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))};
#else
  const __m128i low = _mm_packs_epi32(v.a.raw, v.b.raw);
  const __m128i high = _mm_packs_epi32(v.c.raw, v.d.raw);
  return Bytes{is_signed ? _mm_packs_epi16(low, high) : _mm_packus_epi16(low, high)};
#endif
}

// x86 multiplies only the even lanes to 64 bits, so the odd ones take a second multiply. Each result is bits 31 to 62.
HWY_INLINE Ints high_multiply(Ints a, Ints b) {
  const hn::ScalableTag<std::uint64_t> wide;
  const auto half = hn::Set(wide, 1U << 30U);
  const auto even = hn::BitCast(wide, hn::MulEven(a, b)) + half;
  const auto odd = hn::BitCast(wide, hn::MulEven(hn::Shuffle2301(a), hn::Shuffle2301(b))) + half;
  return hn::OddEven(hn::BitCast(di, odd + odd), hn::BitCast(di, hn::ShiftRight<31>(even)));
}

#if HWY_TARGET <= HWY_AVX3
// Only AVX-512 has these three.

/// v minus the nearest integer, exactly: -1/2 to 1/2, and 0 for an infinity.
HWY_INLINE Floats fraction(Floats v) { return Floats{_mm512_maskz_reduce_ps(0xFFFF, v.raw, 0)}; }

/// table[index % 16] in each lane.
HWY_INLINE Floats pick_lanes(Floats table, Ints index) {
  return Floats{_mm512_maskz_permutexvar_ps(0xFFFF, index.raw, table.raw)};
}

/// v * 2^whole, where `whole` holds integers.
HWY_INLINE Floats scale_by_power(Floats v, Floats whole) {
  return Floats{_mm512_maskz_scalef_ps(0xFFFF, v.raw, whole.raw)};
}
#endif

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
