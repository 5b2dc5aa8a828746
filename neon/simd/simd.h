// The vector operations that every kernel uses. A kernel's file includes this after <hwy/foreach_target.h>.
//
// Highway compiles that file once for each target, so a header with vector code must be read once for each too. In
// place of `#pragma once`, these headers have Highway's guard, which lets them in again whenever HWY_TARGET_TOGGLE
// flips. Highway's target names compare backwards: `HWY_TARGET <= HWY_AVX3` means AVX-512 or better.
#if defined(OPSWEEP_SIMD_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_SIMD_H
#undef OPSWEEP_SIMD_H
#else
#define OPSWEEP_SIMD_H
#endif

#include "neon/simd/loops.h"
#include "neon/simd/math.h"
#include "neon/simd/memory.h"
#include "neon/simd/partial.h"
#include "neon/simd/primitives.h"
#include "neon/simd/vectors.h"

#endif
