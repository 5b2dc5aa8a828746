// The vector types that kernels compute in, and the terms used throughout neon/.
//
//   vector  One SIMD register: 16 bytes on NEON and SSSE3, 32 on AVX2, 64 on AVX-512.
//   lane    One element of a vector. Kernels widen most types to 32-bit lanes, so `lanes` is 4, 8 or 16.
//   quad    Four such vectors: the step of a main loop.
//   tail    The elements after the last whole quad. The lanes of its last vector that hold none are spare.
//   code    A stored quantized integer. Its real value is (code - offset) * scale.
#if defined(OPSWEEP_NEON_SIMD_VECTORS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_SIMD_VECTORS_H
#undef OPSWEEP_NEON_SIMD_VECTORS_H
#else
#define OPSWEEP_NEON_SIMD_VECTORS_H
#endif

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>

/// Marks a lambda that takes or returns vectors. As a real call, it would pass them through memory.
#define OPSWEEP_INLINE __attribute__((always_inline))

/// The loops over a tile must unroll completely, or its arrays could not live in registers.
#define OPSWEEP_UNROLL _Pragma("GCC unroll 16")

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using std::int16_t, std::int32_t, std::int64_t, std::int8_t, std::size_t, std::uint16_t, std::uint32_t, std::uint8_t;

// Highway picks an operation's vector type by a tag argument, named d by convention: float, int, unsigned and byte.
inline constexpr hn::ScalableTag<float> df;
inline constexpr hn::ScalableTag<int32_t> di;
inline constexpr hn::ScalableTag<uint32_t> du;
inline constexpr hn::ScalableTag<uint8_t> db;
using Floats = hn::Vec<hn::ScalableTag<float>>;
using Ints = hn::Vec<hn::ScalableTag<int32_t>>;
using Bytes = hn::Vec<hn::ScalableTag<uint8_t>>;

/// The tag of a partial vector with as many lanes as Floats, but of type T.
template <class T>
using Narrow = hn::Rebind<T, hn::ScalableTag<float>>;

inline constexpr size_t lanes = hn::MaxLanes(df);
/// The elements in a quad. Four independent vectors hide an instruction's latency, and narrow to exactly one Bytes.
inline constexpr size_t quad = 4 * lanes;

/// Whether MulAdd rounds only once.
inline constexpr bool has_fused_multiply_add = HWY_NATIVE_FMA != 0;

/// A quad, or anything else that has one value for each of its vectors.
template <class V>
struct Four {
  V a, b, c, d;
};

/// A vector with `value` in every lane.
HWY_INLINE Floats splat(float value) { return hn::Set(df, value); }
HWY_INLINE Ints splat(int32_t value) { return hn::Set(di, value); }

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
