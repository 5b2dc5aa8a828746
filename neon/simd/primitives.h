// The operations that need each architecture's own instructions, because Highway lacks them or lets their results
// differ between targets. x86.h and aarch64.h both define these, with the same results:
//
//   has_non_temporal_stores  Whether the target has them (see neon/cache.h).
//   at_least(v, low)         max(v, low), and NaN where v is. The bound must not be NaN.
//   at_most(v, high)         min(v, high), likewise.
//   max_or_nan, min_or_nan   NaN where either operand is.
//   round_to_int(v)          To nearest, ties to even, for v < 2^31 and not NaN. Below -2^31 it gives INT32_MIN.
//   from_half, to_half       Between f16 bits and floats, with subnormals, infinities and NaN. Ties round to even.
//   widen_codes(from)        Loads a quad of 8-bit codes into 32-bit lanes.
//   narrow_codes<Code>(v)    Saturates a quad to one vector of 8-bit codes.
//   high_multiply(a, b)      a * b / 2^31 with ties rounded up: NEON's SQRDMULH. At most one operand is INT32_MIN.
#if defined(OPSWEEP_NEON_SIMD_PRIMITIVES_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_SIMD_PRIMITIVES_H
#undef OPSWEEP_NEON_SIMD_PRIMITIVES_H
#else
#define OPSWEEP_NEON_SIMD_PRIMITIVES_H
#endif

#include "neon/simd/vectors.h"

#if HWY_ARCH_X86
#include "neon/simd/x86.h"
#else
#include "neon/simd/aarch64.h"
#endif

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {

/// Clamps `v` to [low, high], and keeps a NaN in it.
HWY_INLINE Floats clamp_or_nan(Floats v, Floats low, Floats high) { return at_most(at_least(v, low), high); }

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
