// Dot products of four weights' codes, which each lane has for itself, with four int8 activations that all lanes share.
//
//   FullBytes  The codes are any int8. Otherwise they are 0 to 63, which no 16-bit sum of two products overflows.
//   Native     The processor has an instruction for it: see has_byte_dot.
//
// Codes go through `prepare` once, and may come out `bias` too high, which the caller takes away with their offset.
// An activation is never -128.
#if defined(OPSWEEP_NEON_SIMD_CODE_DOT_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_SIMD_CODE_DOT_H
#undef OPSWEEP_NEON_SIMD_CODE_DOT_H
#else
#define OPSWEEP_NEON_SIMD_CODE_DOT_H
#endif

#include "neon/simd/multiply_add.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {

#if HWY_ARCH_X86

template <bool FullBytes, bool Native>
struct CodeDot {
  /// x86 multiplies unsigned bytes by signed ones.
  static constexpr float bias = FullBytes ? 128 : 0;
  static HWY_INLINE Ints prepare(Ints codes) {
    return FullBytes ? codes ^ splat(static_cast<int32_t>(0x80808080)) : codes;
  }

  static HWY_INLINE Ints accumulate(Ints sum, Ints codes, Ints x) {
    if constexpr (Native) {
      return ByteDotForm::accumulate<0>(sum, x, codes);
    } else if constexpr (FullBytes) {
      // One product at a time cannot saturate.
      const Ints even = codes & splat(0x00FF00FF);
      return add_pairs(add_pairs(sum, even, x), codes ^ even, x);
    } else {
      return add_pairs(sum, codes, x);
    }
  }

 private:
  /// PMADDUBSW adds two products in 16 bits, and a product with ones widens two such sums.
  static HWY_INLINE Ints add_pairs(Ints sum, Ints codes, Ints x) {
#if HWY_TARGET <= HWY_AVX3
    const Ints pairs{_mm512_maddubs_epi16(codes.raw, x.raw)};
#elif HWY_TARGET == HWY_AVX2
    const Ints pairs{_mm256_maddubs_epi16(codes.raw, x.raw)};
#else
    const Ints pairs{_mm_maddubs_epi16(codes.raw, x.raw)};
#endif
    return WideningForm::accumulate<0>(sum, pairs, splat(0x00010001));
  }
};

#else

template <bool FullBytes, bool Native>
struct CodeDot {
  static constexpr float bias = 0;
  static HWY_INLINE Ints prepare(Ints codes) { return codes; }

  static HWY_INLINE Ints accumulate(Ints sum, Ints codes, Ints x) {
    const hn::ScalableTag<int8_t> d;
    const auto w = hn::BitCast(d, codes);
    const auto a = hn::BitCast(d, x);
    if constexpr (Native) return ByteDotForm::accumulate<0>(sum, w, a);
    // Two products fit in 16 bits, since only one factor can be -128.
    const int16x8_t pairs = vpaddq_s16(vmull_s8(vget_low_s8(w.raw), vget_low_s8(a.raw)), vmull_high_s8(w.raw, a.raw));
    return Ints(vpadalq_s16(sum.raw, pairs));
  }
};

#endif

/// Whether a target can be compiled with, and without, the instruction. AVX-512 with VNNI always has it.
inline constexpr bool may_have_byte_dot = HWY_ARCH_X86 == 0 || HWY_TARGET <= HWY_AVX3;
inline constexpr bool may_lack_byte_dot = HWY_ARCH_X86 == 0 || HWY_TARGET > HWY_AVX3_DL;

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
