// Accumulators for unsigned bytes. Widening every byte to 32 bits first would take more instructions.
#if defined(OPSWEEP_NEON_SIMD_BYTE_SUMS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_SIMD_BYTE_SUMS_H
#undef OPSWEEP_NEON_SIMD_BYTE_SUMS_H
#else
#define OPSWEEP_NEON_SIMD_BYTE_SUMS_H
#endif

#include <array>

#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {

inline constexpr hn::ScalableTag<uint16_t> du16;
using Uint16s = hn::Vec<hn::ScalableTag<uint16_t>>;

/// Widens a vector of unsigned bytes to a quad.
HWY_INLINE Four<Ints> widen_bytes(Bytes v) {
  HWY_ALIGN std::array<uint8_t, quad> bytes;
  hn::Store(v, db, bytes.data());
  return load_quad(bytes.data());
}

/// A separate sum for each byte lane. The sums have 16 bits, so it takes up to 257 vectors: 257 * 255 = 65535.
class ByteLaneSums {
 public:
  HWY_INLINE ByteLaneSums() : low_(hn::Zero(du16)), high_(hn::Zero(du16)) {}

  HWY_INLINE void accumulate(Bytes v) {
#if HWY_ARCH_X86
    const hn::Half<hn::ScalableTag<uint8_t>> half;
    low_ += hn::PromoteTo(du16, hn::LowerHalf(half, v));
    high_ += hn::PromoteTo(du16, hn::UpperHalf(half, v));
#else
    low_ = Uint16s(vaddw_u8(low_.raw, vget_low_u8(v.raw)));
    high_ = Uint16s(vaddw_high_u8(high_.raw, v.raw));
#endif
  }

  [[nodiscard]] HWY_INLINE Four<Ints> sums() const {
    const Narrow<uint16_t> half;
    return {hn::PromoteTo(di, hn::LowerHalf(half, low_)), hn::PromoteTo(di, hn::UpperHalf(half, low_)),
            hn::PromoteTo(di, hn::LowerHalf(half, high_)), hn::PromoteTo(di, hn::UpperHalf(half, high_))};
  }

 private:
  Uint16s low_;
  Uint16s high_;
};

/// One sum of all the bytes, spread over the lanes of `sums()`. It takes up to 128 vectors, because on NEON each one
/// adds two bytes to a 16-bit lane.
class ByteTotal {
 public:
  HWY_INLINE ByteTotal() : sums_(hn::Zero(di)) {}

#if HWY_ARCH_X86
  HWY_INLINE void accumulate(Bytes v) { sums_ += hn::BitCast(di, hn::SumsOf8(v)); }
  [[nodiscard]] HWY_INLINE Ints sums() const { return sums_; }
#else
  HWY_INLINE void accumulate(Bytes v) {
    sums_ = hn::BitCast(di, Uint16s(vpadalq_u8(hn::BitCast(du16, sums_).raw, v.raw)));
  }
  [[nodiscard]] HWY_INLINE Ints sums() const {
    return Ints(vreinterpretq_s32_u32(vpaddlq_u16(hn::BitCast(du16, sums_).raw)));
  }
#endif

 private:
  Ints sums_;
};

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
