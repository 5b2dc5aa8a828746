// Dot products of 16 weights' codes, which each lane has for itself in four words, with 16 int8 activations that all
// lanes share. An activation is never -128.
//
//   Largest  The codes are 0 to this, or for 128, any int8. Small codes let more products share a 16-bit sum.
//   Native   The processor has an instruction for it: see has_byte_dot.
//
// Codes go through `prepare` once, and may come out `bias` too high, which the caller takes away with their offset.
#if defined(OPSWEEP_NEON_SIMD_CODE_DOT_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_SIMD_CODE_DOT_H
#undef OPSWEEP_NEON_SIMD_CODE_DOT_H
#else
#define OPSWEEP_NEON_SIMD_CODE_DOT_H
#endif

#include <algorithm>
#include <bit>

#include "neon/simd/multiply_add.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {

/// How many words' products can meet in 16 bits, where each word adds two to a sum.
constexpr size_t words_in_16_bits(size_t largest) {
  return std::bit_floor(std::min<size_t>(INT16_MAX / (largest * 2 * 127), 4));
}

#if HWY_ARCH_X86

template <size_t Largest, bool Native>
struct CodeDot {
  /// x86 multiplies unsigned bytes by signed ones.
  static constexpr int32_t bias = Native && Largest == 128 ? 128 : 0;
  static HWY_INLINE Ints prepare(Ints codes) {
    return bias != 0 ? codes ^ splat(static_cast<int32_t>(0x80808080)) : codes;
  }

  static HWY_INLINE Ints accumulate(Ints sum, const Ints* codes, const int32_t* x) {
    constexpr size_t together = Native ? 1 : words_in_16_bits(Largest);
    OPSWEEP_UNROLL for (size_t i = 0; i < 4; i += together) {
      if constexpr (Native) {
        sum = ByteDotForm::by_lane(sum, splat(x[i]), codes[i]);
      } else {
        auto pairs = pair_sums(codes[i], splat(x[i]));
        OPSWEEP_UNROLL for (size_t k = i + 1; k < i + together; ++k) pairs += pair_sums(codes[k], splat(x[k]));
        sum = WideningForm::by_lane(sum, hn::BitCast(di, pairs), splat(0x00010001));
      }
    }
    return sum;
  }

 private:
  using Shorts = hn::Vec<hn::ScalableTag<int16_t>>;

  /// PMADDUBSW. Signed codes give their signs to the activations.
  static HWY_INLINE Shorts pair_sums(Ints codes, Ints x) {
    constexpr bool is_signed = Largest == 128;
    const auto size = is_signed ? hn::Abs(hn::BitCast(hn::ScalableTag<int8_t>(), codes)).raw : codes.raw;
#if HWY_TARGET <= HWY_AVX3
    const __mmask64 negative = is_signed ? _mm512_movepi8_mask(codes.raw) : 0;
    return {_mm512_maddubs_epi16(size, is_signed ? _mm512_mask_sub_epi8(x.raw, negative, splat(0).raw, x.raw) : x.raw)};
#elif HWY_TARGET == HWY_AVX2
    return {_mm256_maddubs_epi16(size, is_signed ? _mm256_sign_epi8(x.raw, codes.raw) : x.raw)};
#else
    return {_mm_maddubs_epi16(size, is_signed ? _mm_sign_epi8(x.raw, codes.raw) : x.raw)};
#endif
  }
};

#else

template <size_t Largest, bool Native>
struct CodeDot {
  static constexpr int32_t bias = 0;
  static HWY_INLINE Ints prepare(Ints codes) { return codes; }

  static HWY_INLINE Ints accumulate(Ints sum, const Ints* codes, const int32_t* x) {
    const hn::ScalableTag<int8_t> d;
    if constexpr (Native) {
      const auto all = hn::BitCast(d, load(x));
      sum = ByteDotForm::accumulate<0>(sum, hn::BitCast(d, codes[0]), all);
      sum = ByteDotForm::accumulate<1>(sum, hn::BitCast(d, codes[1]), all);
      sum = ByteDotForm::accumulate<2>(sum, hn::BitCast(d, codes[2]), all);
      return ByteDotForm::accumulate<3>(sum, hn::BitCast(d, codes[3]), all);
    }
    constexpr size_t together = words_in_16_bits(Largest);
    OPSWEEP_UNROLL for (size_t i = 0; i < 4; i += together) {
      int16x8_t low{};
      int16x8_t high{};
      OPSWEEP_UNROLL for (size_t k = i; k < i + together; ++k) {
        const int8x16_t w = hn::BitCast(d, codes[k]).raw;
        const int8x16_t a = hn::BitCast(d, splat(x[k])).raw;
        low = k == i ? vmull_s8(vget_low_s8(w), vget_low_s8(a)) : vmlal_s8(low, vget_low_s8(w), vget_low_s8(a));
        high = k == i ? vmull_high_s8(w, a) : vmlal_high_s8(high, w, a);
      }
      sum = Ints(vpadalq_s16(sum.raw, vpaddq_s16(low, high)));
    }
    return sum;
  }
};

#endif

/// Whether a target can be compiled with, and without, the instruction. AVX-512 with VNNI always has it.
inline constexpr bool may_have_byte_dot = HWY_ARCH_X86 == 0 || HWY_TARGET <= HWY_AVX3;
inline constexpr bool may_lack_byte_dot = HWY_ARCH_X86 == 0 || HWY_TARGET > HWY_AVX3_DL;

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
