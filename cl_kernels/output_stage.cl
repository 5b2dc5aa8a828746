// Turns int32 sums into codes: requantize, and the last step of quantized products.
#pragma once

#include "common.cl"

// v * multiplier / 2^(31 + shift), for multipliers of 0 to 2^31 - 1 and shifts of 1 to 31.
INLINE int rescale_right(int v, int multiplier, int shift, bool single_rounding) {
  // A first rounding adds a half of 2^31. The second takes halves away from zero, so a negative v then loses a whole.
  const long halves = (1L << (30 + shift)) + (single_rounding ? 0 : 1 << 30);
  const int whole = v & (single_rounding ? 0 : INT_MIN);
  return (int)(((long)v * multiplier + halves + whole) >> 32) >> (shift - 1);
}

// The same, for shifts of -30 to 31, positive to the right.
INLINE int rescale(int v, int multiplier, int shift, bool single_rounding) {
  if (shift > 0) return rescale_right(v, multiplier, shift, single_rounding);
  const int shifted = as_int((uint)v << -shift);
  v = shifted >> -shift == v ? shifted : v < 0 ? INT_MIN : INT_MAX;
  return (int)(((long)v * multiplier + (1 << 30)) >> 31);
}

// Adds an offset within +-65535 and clamps. `low` and `high` are codes of the output's type, so put_bits or
// store_bits can take the result as it is.
INLINE int to_code(int scaled, int offset, int low, int high) {
  return clamp(scaled, low - offset, high - offset) + offset;
}
