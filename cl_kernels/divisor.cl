// Division by a product and a shift, for numerators below 2^31. lib/opencl/divisor.h makes a Divisor.
#pragma once

#include "common.cl"

typedef struct {
  uint value, multiplier, shift;
} Divisor;

INLINE uint quotient(uint n, Divisor d) { return (mul_hi(n, d.multiplier) + n) >> d.shift; }
INLINE uint modulo(uint n, Divisor d) { return n - quotient(n, d) * d.value; }
