// The output stage, which turns int32 sums into codes. requantize and the quantized products share it, so that they
// agree bit for bit.
//
// A real factor is given as multiplier / 2^(31 + shift). Double rounding rounds the product to a multiple of 2^31 with
// halves up, and then rounds the shift with halves away from zero. Single rounding rounds once, with halves up.
#pragma once

#include "common.cl"

// v * multiplier / 2^(31 + shift), rounded as above, for a multiplier of 0 to 2^31 - 1 and a shift of 1 to 31.
INLINE int rescale_right(int v, int multiplier, int shift, bool single_rounding) {
  // Both roundings are added to the 64-bit product at once. To round halves away from zero, the second takes 1 from a
  // negative value before it shifts, which is 2^31 at this scale.
  const long rounding_terms = (1L << (30 + shift)) + (single_rounding ? 0 : 1 << 30);
  const int negative_correction = v & (single_rounding ? 0 : INT_MIN);
  return (int)(((long)v * multiplier + rounding_terms + negative_correction) >> 32) >> (shift - 1);
}

// The same, for a shift of -30 to 31. A negative shift moves v left, with saturation, before the product.
INLINE int rescale(int v, int multiplier, int shift, bool single_rounding) {
  if (shift > 0) return rescale_right(v, multiplier, shift, single_rounding);
  const int shifted = as_int((uint)v << -shift);
  v = shifted >> -shift == v ? shifted : v < 0 ? INT_MIN : INT_MAX;
  return (int)(((long)v * multiplier + (1 << 30)) >> 31);
}

// Adds an offset within +-65535 and clamps to the codes [low, high]. Clamping first keeps the sum from overflowing.
INLINE int to_code(int scaled, int offset, int low, int high) {
  return clamp(scaled, low - offset, high - offset) + offset;
}
