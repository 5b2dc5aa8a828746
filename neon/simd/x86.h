// The primitives on SSSE3, AVX2 and AVX-512. aarch64.h has the same names. Part of simd.h.

inline constexpr bool has_streaming_stores = true;

/// Bounds that keep a NaN in `v`: maxps and minps give their second operand.
HWY_INLINE Floats at_least(Floats v, Floats low) { return hn::Max(low, v); }
HWY_INLINE Floats at_most(Floats v, Floats high) { return hn::Min(high, v); }

/// NaN if either is.
HWY_INLINE Floats max_or_nan(Floats a, Floats b) { return hn::IfThenElse(hn::IsNaN(a), a, hn::Max(a, b)); }
HWY_INLINE Floats min_or_nan(Floats a, Floats b) { return hn::IfThenElse(hn::IsNaN(a), a, hn::Min(a, b)); }

/// Halves to even, for v < 2^31. Anything below -2^31 gives INT32_MIN. NaN must not reach it.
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

#else  // Without F16C, Highway loads inf as 65536 and truncates on storing.

HWY_INLINE Floats from_half(hn::Vec<Narrow<uint16_t>> bits) {
  const Ints wide = hn::PromoteTo(di, bits);
  const Ints magnitude = wide & splat(0x7FFF);
  const Floats subnormal = hn::ConvertTo(df, magnitude) * splat(0x1p-24F);
  const Ints rebias = hn::IfThenElse(magnitude > splat(0x7BFF), splat(224 << 23), splat(112 << 23));
  const Ints normal = hn::ShiftLeft<13>(magnitude) + rebias;
  const Ints value = hn::IfThenElse(magnitude < splat(0x400), hn::BitCast(di, subnormal), normal);
  return hn::BitCast(df, value | hn::ShiftLeft<16>(wide ^ magnitude));
}

HWY_INLINE hn::Vec<Narrow<uint16_t>> to_half(Floats v) {
  // Adding 2^(exponent + 13) rounds at half precision, and leaves the significand in the low bits.
  const Floats magnitude = hn::Min(hn::Abs(v), splat(65536.0F));
  const Ints exponent = hn::BitCast(di, hn::Max(magnitude, splat(0x1p-14F))) & splat(0xFF << 23);
  const Ints rounded = hn::BitCast(di, magnitude + hn::BitCast(df, exponent + splat(13 << 23)));
  const Ints finite = hn::ShiftRight<13>(exponent - splat(113 << 23)) + (rounded & splat(0xFFF));
  const Ints value = hn::IfThenElse(hn::RebindMask(di, hn::IsNaN(v)), splat(0x7E00), finite);
  // With the sign extended, the signed pack keeps all 16 bits.
  const Ints sign = hn::ShiftRight<16>(hn::BitCast(di, v) & splat(INT32_MIN));
  return hn::BitCast(Narrow<uint16_t>(), hn::DemoteTo(Narrow<int16_t>(), value | sign));
}

#endif

/// A block of 8-bit codes, widened.
template <class Code>
HWY_INLINE Four<Ints> widen_codes(const Code* from) {
  const Narrow<Code> d;
  return {hn::PromoteTo(di, hn::LoadU(d, from)), hn::PromoteTo(di, hn::LoadU(d, from + lanes)),
          hn::PromoteTo(di, hn::LoadU(d, from + 2 * lanes)), hn::PromoteTo(di, hn::LoadU(d, from + 3 * lanes))};
}

/// Four vectors as one of 8-bit codes, saturated.
template <class Code>
HWY_INLINE Bytes narrow_codes(const Four<Ints>& v) {
  constexpr bool is_signed = std::is_signed_v<Code>;
#if HWY_TARGET <= HWY_AVX3
  const __m512i low = _mm512_packs_epi32(v.a.raw, v.b.raw);
  const __m512i high = _mm512_packs_epi32(v.c.raw, v.d.raw);
  // The packs work within 128-bit lanes; the permutation puts the words back in order.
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

/// floor((a b + 2^30) / 2^31), as SQRDMULH. At most one operand is INT32_MIN.
HWY_INLINE Ints high_multiply(Ints a, Ints b) {
  const hn::ScalableTag<std::uint64_t> wide;
  const auto half = hn::Set(wide, 1U << 30U);
  const auto even = hn::BitCast(wide, hn::MulEven(a, b)) + half;
  const auto odd = hn::BitCast(wide, hn::MulEven(hn::Shuffle2301(a), hn::Shuffle2301(b))) + half;
  return hn::OddEven(hn::BitCast(di, odd + odd), hn::BitCast(di, hn::ShiftRight<31>(even)));
}

#if HWY_TARGET <= HWY_AVX3
/// v less the nearest whole number; 0 for an infinity.
HWY_INLINE Floats fraction(Floats v) { return Floats{_mm512_maskz_reduce_ps(0xFFFF, v.raw, 0)}; }

/// For each lane, the lane of `table` that the low four bits of its index name.
HWY_INLINE Floats pick_lanes(Floats table, Ints index) {
  return Floats{_mm512_maskz_permutexvar_ps(0xFFFF, index.raw, table.raw)};
}

/// v * 2^whole
HWY_INLINE Floats scale_by_power(Floats v, Floats whole) {
  return Floats{_mm512_maskz_scalef_ps(0xFFFF, v.raw, whole.raw)};
}
#endif
