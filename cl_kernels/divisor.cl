// Division by a number that is fixed for a launch, as a multiplication and a shift. GPUs have no instruction for
// integer division, and index arithmetic would otherwise dominate a short kernel. lib/opencl/divisor.h computes the
// constants.
#pragma once

#include "common.cl"

typedef struct {
  uint value, multiplier, shift;
} Divisor;
CHECK_HOST_SIZE(Divisor);

// Both are exact for n < 2^31.
INLINE uint quotient(uint n, Divisor d) { return (mul_hi(n, d.multiplier) + n) >> d.shift; }
INLINE uint modulo(uint n, Divisor d) { return n - quotient(n, d) * d.value; }
