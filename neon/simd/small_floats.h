// Conversions between floats and the formats that no target has an instruction for: bf16 and the 8-bit floats. All are
// exact one way and round to nearest, ties to even, the other, with subnormals, infinities and NaN.
#if defined(OPSWEEP_NEON_SIMD_SMALL_FLOATS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_SIMD_SMALL_FLOATS_H
#undef OPSWEEP_NEON_SIMD_SMALL_FLOATS_H
#else
#define OPSWEEP_NEON_SIMD_SMALL_FLOATS_H
#endif

#include "neon/simd/primitives.h"
#include "neon/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {

/// A bf16 is the upper half of a float.
HWY_INLINE Floats from_brain_float(hn::Vec<Narrow<uint16_t>> bits) {
  return hn::BitCast(df, hn::ShiftLeft<16>(hn::PromoteTo(di, bits)));
}

HWY_INLINE hn::Vec<Narrow<uint16_t>> to_brain_float(Floats v) {
  const Ints bits = hn::BitCast(di, v);
  // Just under half of the last place, and one more if that place is odd. On a NaN, the carry could reach the sign.
  const Ints rounded = bits + splat(0x7FFF) + (hn::ShiftRight<16>(bits) & splat(1));
  const Ints kept = hn::IfThenElse(hn::RebindMask(di, hn::IsNaN(v)), splat(0x7FC0'0000), rounded);
  return hn::BitCast(Narrow<uint16_t>(), hn::DemoteTo(Narrow<int16_t>(), hn::ShiftRight<16>(kept)));
}

/// The f16 in the low half of each lane.
HWY_INLINE Floats from_low_half(Ints bits) {
  // Extending the sign keeps the saturating pack from changing a bit.
  const Ints extended = hn::ShiftRight<16>(hn::ShiftLeft<16>(bits));
  return from_half(hn::BitCast(Narrow<uint16_t>(), hn::DemoteTo(Narrow<int16_t>(), extended)));
}

/// An e5m2 is the upper half of an f16.
HWY_INLINE Floats from_e5m2(Ints code) { return from_low_half(hn::ShiftLeft<8>(code)); }

/// Under an f16's exponent, which has one more bit, an e4m3 reads as 2^-8 of its value.
HWY_INLINE Floats from_e4m3(Ints code) {
  const Ints magnitude = code & splat(0x7F);
  const Ints half = hn::ShiftLeft<7>(magnitude) | hn::ShiftLeft<8>(code ^ magnitude);
  return from_low_half(hn::IfThenElse(magnitude == splat(0x7F), splat(0x7E00), half)) * splat(256.0F);
}

/// The code of an 8-bit float with `Fraction` bits of fraction. `Overflow` is the code after that of its largest value.
template <int Fraction, int Overflow>
HWY_INLINE Ints to_float8(Floats v) {
  constexpr int min_exponent = 2 - (1 << (6 - Fraction));
  constexpr int dropped = 23 - Fraction;
  const Floats magnitude = hn::Min(hn::Abs(v), splat(0x1p17F));
  // Subnormals have the spacing of the smallest normal values.
  const Ints exponent = hn::Max(hn::BitCast(di, magnitude) & splat(0xFF << 23), splat((127 + min_exponent) << 23));
  // Adding 2^(exponent + dropped) rounds at this precision, and leaves the significand in the low bits.
  const Ints significand = hn::BitCast(di, magnitude + hn::BitCast(df, exponent + splat(dropped << 23))) & splat(0xFF);
  const Ints code = hn::ShiftRight<dropped>(exponent - splat((127 + min_exponent) << 23)) + significand;
  const Ints sign = hn::ShiftRight<24>(hn::BitCast(di, v)) & splat(0x80);
  return hn::IfThenElse(hn::RebindMask(di, hn::IsNaN(v)), splat(0x7F), hn::Min(code, splat(Overflow))) | sign;
}

HWY_INLINE Ints to_e4m3(Floats v) { return to_float8<3, 0x7F>(v); }
HWY_INLINE Ints to_e5m2(Floats v) { return to_float8<2, 0x7C>(v); }

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
