// Conversions between codes and floats, for kernels that compute quantized results in floating point.
#if defined(OPSWEEP_NEON_SIMD_CODES_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_SIMD_CODES_H
#undef OPSWEEP_NEON_SIMD_CODES_H
#else
#define OPSWEEP_NEON_SIMD_CODES_H
#endif

#include <type_traits>

#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {

/// Loads a quad as floats. Codes have `offset` subtracted, which is exact if it is within +-65535. Floats ignore it.
template <class T>
HWY_INLINE Four<Floats> load_centred(const T* from, int32_t offset) {
  if constexpr (!std::is_integral_v<T>) {
    return load_quad(from);
  } else if constexpr (HWY_ARCH_X86 != 0 || sizeof(T) > 1) {
    return apply_to_each([&](Ints codes) OPSWEEP_INLINE { return to_float(codes - splat(offset)); }, load_quad(from));
  } else {
#if !HWY_ARCH_X86
    // 0x4B00 is the upper half of the float 2^23. With a code as the lower half, the bits are those of 2^23 + code, so
    // one subtraction both converts and removes the offset. Signed codes are made unsigned first, by adding 128.
    constexpr uint8_t bias = std::is_signed_v<T> ? 128 : 0;
    const uint8x16_t codes = vld1q_u8(reinterpret_cast<const uint8_t*>(from)) ^ vdupq_n_u8(bias);
    const uint16x8_t low = vmovl_u8(vget_low_u8(codes));
    const uint16x8_t high = vmovl_high_u8(codes);
    const uint16x8_t top = vdupq_n_u16(0x4B00);
    const auto centred = [&](uint16x8_t bits) OPSWEEP_INLINE {
      return Floats(vreinterpretq_f32_u16(bits)) - splat(static_cast<float>((1 << 23) + bias + offset));
    };
    return {centred(vzip1q_u16(low, top)), centred(vzip2q_u16(low, top)), centred(vzip1q_u16(high, top)),
            centred(vzip2q_u16(high, top))};
#endif
  }
}

/// Floats near this are 1 apart. So a sum with it is rounded to an integer, and the bits of `magic` + n are
/// `magic_bits` + n, for any integer n within +-2^22.
inline constexpr float magic = 0x1.8p23F;
inline constexpr int32_t magic_bits = 0x4B400000;

/// round(x * factor) + offset with ties to even, where NaN counts as 0. It is for a saturating store of up to 16 bits:
/// a result far outside that range has the right sign but not the right size.
HWY_INLINE Ints round_to_code(Floats x, Floats factor, Ints offset) {
#if HWY_ARCH_X86
  // Beyond 2^22 this is not exact, but the bits of non-negative floats still rise with their values.
  const Floats sum = hn::MulAdd(x, factor, splat(magic));
  const Ints code = hn::BitCast(di, hn::Max(sum, hn::Zero(df))) + (offset - splat(magic_bits));
  return hn::IfThenElse(hn::RebindMask(di, sum == sum), code, offset);  // NOLINT(misc-redundant-expression)
#else
  return Ints(vqaddq_s32(vcvtnq_s32_f32((x * factor).raw), offset.raw));
#endif
}

/// Rounds a value that is not NaN and will be saturated to 8 bits. x86 would convert a huge one to INT32_MIN, so it is
/// capped first. NEON's conversion saturates.
HWY_INLINE Ints round_to_byte(Floats code) { return round_to_int(HWY_ARCH_X86 ? hn::Min(code, splat(256.0F)) : code); }

/// Narrows a quad to 8-bit codes in [low, high]. Clamping afterwards takes one vector's work instead of four.
template <class Code>
HWY_INLINE Bytes narrow_between(const Four<Ints>& v, int32_t low, int32_t high) {
  const hn::ScalableTag<Code> d;
  const auto codes = hn::BitCast(d, narrow_codes<Code>(v));
  return hn::BitCast(db, hn::Clamp(codes, hn::Set(d, static_cast<Code>(low)), hn::Set(d, static_cast<Code>(high))));
}

/// round(v * factor + offset), for a result that is not NaN and will be saturated to 8 bits.
HWY_INLINE Ints scale_to_byte(Floats v, Floats factor, Floats offset) {
  return round_to_int(at_most(hn::MulAdd(v, factor, offset), splat(256.0F)));
}

/// What to store as a T: `v` itself for a float type, or `v` rounded for codes. It must then suit round_to_int.
template <class T>
HWY_INLINE VectorOf<T> round_if_code(Floats v) {
  if constexpr (std::is_integral_v<T>) {
    return round_to_int(v);
  } else {
    return v;
  }
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
