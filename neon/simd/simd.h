// The vector vocabulary of the kernels. Highway compiles a kernel file once for each target, so this
// header is included anew each time; its parts have no guards of their own.
#if defined(OPSWEEP_SIMD_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_SIMD_H
#undef OPSWEEP_SIMD_H
#else
#define OPSWEEP_SIMD_H
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <array>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "neon/host.h"

// A lambda that takes or returns vectors, and that a loop calls.
#define OPSWEEP_INLINE __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using std::int16_t, std::int32_t, std::int64_t, std::int8_t, std::size_t, std::uint16_t, std::uint32_t, std::uint8_t;

inline constexpr hn::ScalableTag<float> df;
inline constexpr hn::ScalableTag<int32_t> di;
inline constexpr hn::ScalableTag<uint32_t> du;
inline constexpr hn::ScalableTag<uint8_t> db;
using Floats = hn::Vec<hn::ScalableTag<float>>;
using Ints = hn::Vec<hn::ScalableTag<int32_t>>;
using Bytes = hn::Vec<hn::ScalableTag<uint8_t>>;

/// As many lanes of a narrower type as Floats has.
template <class T>
using Narrow = hn::Rebind<T, hn::ScalableTag<float>>;

inline constexpr size_t lanes = hn::MaxLanes(df);
/// Four vectors: the step of a main loop, and as many elements as Bytes holds.
inline constexpr size_t block = 4 * lanes;

template <class V>
struct Four {
  V a, b, c, d;
};

HWY_INLINE Floats splat(float value) { return hn::Set(df, value); }
HWY_INLINE Ints splat(int32_t value) { return hn::Set(di, value); }

#if HWY_ARCH_X86
#include "neon/simd/x86.h"
#else
#include "neon/simd/aarch64.h"
#endif
// Each builds on those before it.
#include "neon/simd/partial.h"
//
#include "neon/simd/memory.h"
//
#include "neon/simd/loops.h"
#include "neon/simd/math.h"

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
