// The rounding multiplication of Q0.31 fixed-point arithmetic.
#pragma once

#include "common.cl"

// floor((a b + 2^30) / 2^31), as NEON's SQRDMULH. At most one operand is INT_MIN.
INLINE int high_multiply(int a, int b) { return (int)(((long)a * b + (1 << 30)) >> 31); }
