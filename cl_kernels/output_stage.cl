// Turns int32 sums into codes: requantize, and the last step of quantized products.
#pragma once

#include "common.cl"

// v * multiplier / 2^(31 + shift). Multipliers are 0 to 2^31 - 1, and shifts -30 to 31, positive to the right.
INLINE int rescale(int v, int multiplier, int shift, bool single_rounding) {
  if (shift <= 0) {
    const int shifted = as_int((uint)v << -shift);
    v = shifted >> -shift == v ? shifted : v < 0 ? INT_MIN : INT_MAX;
    return (int)(((long)v * multiplier + (1 << 30)) >> 31);
  }
  // A first rounding adds a half of 2^31. The second takes halves away from zero, so a negative v then loses a whole.
  const int nudge = single_rounding ? 0 : v < 0 ? -(1 << 30) : 1 << 30;
  const int high = (int)(((long)v * multiplier + nudge) >> 31);
  return ((high >> (shift - 1)) + 1) >> 1;
}

// Adds an offset within +-65535 and clamps. `low` and `high` are codes of the output's type, so put_bits or
// store_bits can take the result as it is.
INLINE int to_code(int scaled, int offset, int low, int high) {
  return clamp(scaled, low - offset, high - offset) + offset;
}
