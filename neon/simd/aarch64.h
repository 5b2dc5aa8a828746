// The primitives on Armv8.0 NEON. primitives.h says what each one does.
#if defined(OPSWEEP_NEON_SIMD_AARCH64_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_SIMD_AARCH64_H
#undef OPSWEEP_NEON_SIMD_AARCH64_H
#else
#define OPSWEEP_NEON_SIMD_AARCH64_H
#endif

#include <type_traits>

#include "neon/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {

// Arm cores detect sequential writes of whole cache lines, and bypass the cache by themselves.
inline constexpr bool has_non_temporal_stores = false;

// Highway's Max is FMAXNM, which drops a NaN; FMAX keeps it.
HWY_INLINE Floats max_or_nan(Floats a, Floats b) { return Floats(vmaxq_f32(a.raw, b.raw)); }
HWY_INLINE Floats min_or_nan(Floats a, Floats b) { return Floats(vminq_f32(a.raw, b.raw)); }
HWY_INLINE Floats at_least(Floats v, Floats low) { return max_or_nan(v, low); }
HWY_INLINE Floats at_most(Floats v, Floats high) { return min_or_nan(v, high); }

HWY_INLINE Ints round_to_int(Floats v) { return Ints(vcvtnq_s32_f32(v.raw)); }

HWY_INLINE Floats from_half(hn::Vec<Narrow<uint16_t>> bits) {
  return Floats(vcvt_f32_f16(vreinterpret_f16_u16(bits.raw)));
}

HWY_INLINE hn::Vec<Narrow<uint16_t>> to_half(Floats v) {
  return hn::Vec<Narrow<uint16_t>>(vreinterpret_u16_f16(vcvt_f16_f32(v.raw)));
}

template <class Code>
HWY_INLINE Four<Ints> widen_codes(const Code* from) {
  int16x8_t low;
  int16x8_t high;
  if constexpr (std::is_signed_v<Code>) {
    const int8x16_t codes = vld1q_s8(from);
    low = vmovl_s8(vget_low_s8(codes));
    high = vmovl_high_s8(codes);
  } else {
    const uint8x16_t codes = vld1q_u8(from);
    low = vreinterpretq_s16_u16(vmovl_u8(vget_low_u8(codes)));
    high = vreinterpretq_s16_u16(vmovl_high_u8(codes));
  }
  return {Ints(vmovl_s16(vget_low_s16(low))), Ints(vmovl_high_s16(low)), Ints(vmovl_s16(vget_low_s16(high))),
          Ints(vmovl_high_s16(high))};
}

template <class Code>
HWY_INLINE Bytes narrow_codes(const Four<Ints>& v) {
  const int16x8_t low = vqmovn_high_s32(vqmovn_s32(v.a.raw), v.b.raw);
  const int16x8_t high = vqmovn_high_s32(vqmovn_s32(v.c.raw), v.d.raw);
  if constexpr (std::is_signed_v<Code>) {
    return Bytes(vreinterpretq_u8_s8(vqmovn_high_s16(vqmovn_s16(low), high)));
  } else {
    return Bytes(vqmovun_high_s16(vqmovun_s16(low), high));
  }
}

HWY_INLINE Ints high_multiply(Ints a, Ints b) { return Ints(vqrdmulhq_s32(a.raw, b.raw)); }

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
