// The two roundings that fixed-point arithmetic is built from.
#pragma once

#include "common.cl"

// floor((a b + 2^30) / 2^31), as NEON's SQRDMULH. At most one operand is INT_MIN.
INLINE int high_multiply(int a, int b) { return (int)(((long)a * b + (1 << 30)) >> 31); }

// x / 2^shift with halves rounded away from zero, for shifts of 0 to 31.
INLINE int rounding_shift(int x, int shift) {
  const uint magnitude = (abs(x) + ((1u << shift) >> 1)) >> shift;
  return as_int(x < 0 ? -magnitude : magnitude);
}
