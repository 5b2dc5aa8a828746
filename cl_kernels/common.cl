// What every kernel needs: element types, tensor arguments, and loads and stores of single elements.
//
// A code is a stored quantized integer. An element's "bits" are its stored form, in the low end of a 32-bit word.
// Helpers take the element type as an argument, which must be a compile-time constant so that the tests on it fold
// away.
//
// Build option NVIDIA is the compute capability (90 for 9.0) where inline PTX is wanted, and otherwise 0. Every use of
// PTX has a portable twin.
#pragma once

// `kernel_types` in lib/opencl/element_types.h has the same order.
#define F32 0
#define F16 1
#define S32 2
#define QASYMM8 3
#define QASYMM8_SIGNED 4
#define QASYMM16 5
#define QSYMM16 6
#define BF16 7
#define F8_E4M3 8
#define F8_E5M2 9
#define Q8_0 10
#define Q4_0 11
#define Q5_0 12
#define MXFP4 13
#define Q4_K 14
#define Q5_K 15
#define Q6_K 16
#define UINT4 17

// The floats that operators compute on. The 8-bit ones are only converted.
#define IS_FLOAT(type) ((type) == F32 || (type) == F16 || (type) == BF16)
#define IS_FLOAT8(type) ((type) == F8_E4M3 || (type) == F8_E5M2)
#define IS_BYTE_CODE(type) ((type) == QASYMM8 || (type) == QASYMM8_SIGNED)
#define IS_SHORT_CODE(type) ((type) == QASYMM16 || (type) == QSYMM16)
#define IS_SIGNED_CODE(type) ((type) == QASYMM8_SIGNED || (type) == QSYMM16)
// 0 for a type that is not listed.
#define SIZE_OF(type)                          \
  ((type) == F32 || (type) == S32          ? 4 \
   : IS_BYTE_CODE(type) || IS_FLOAT8(type) ? 1 \
   : IS_FLOAT(type) || IS_SHORT_CODE(type) ? 2 \
                                           : 0)
// For codes only.
#define LOWEST_CODE(type) ((type) == QASYMM8_SIGNED ? -128 : (type) == QSYMM16 ? -32768 : 0)
#define HIGHEST_CODE(type) (LOWEST_CODE(type) + (IS_BYTE_CODE(type) ? 255 : 65535))

// The types that the conversions in this file and in packets.cl handle. List a new type only once they do.
// Each operator also checks for the types that its own arithmetic handles.
#define HAS_CONVERSIONS(type) \
  (IS_FLOAT(type) || IS_FLOAT8(type) || (type) == S32 || IS_BYTE_CODE(type) || IS_SHORT_CODE(type))
#if defined(TYPE) && !HAS_CONVERSIONS(TYPE)
#error "common.cl has no conversions for this TYPE"
#endif

// Fails the build unless a struct is as large as the host's copy of it, whose size Defines::struct_size passes.
// OpenCL C 1.2 has no static assertion, so a mismatch declares an array of negative size.
#define CHECK_HOST_SIZE(name) typedef char name##_must_have_the_hosts_size[sizeof(name) == HOST_SIZE_##name ? 1 : -1]

// Adding 1.5 * 2^23 to a float within +-2^22 rounds it to an integer, halves to even, and leaves that integer in the
// low bits of the sum, in two's complement.
#define ROUNDING_BIAS 0x1.8p23f
// The bits of the float 2^23. With an integer n < 2^23 in the low bits, they are the float 2^23 + n.
#define BITS_OF_2_POW_23 0x4B000000u

// Work-items that an NVIDIA GPU runs in lockstep.
#define WARP_SIZE 32

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")
// For a loop of unknown length, to keep several loads in flight. PoCL warns about loops that it cannot unroll.
#if NVIDIA
#define UNROLL_LOADS _Pragma("unroll 4")
#else
#define UNROLL_LOADS
#endif

typedef global const uchar* Input;
typedef global uchar* Output;

// A tensor is passed as a buffer and a byte offset, because a sub-buffer cannot start at any element. A kernel must
// OPEN each tensor, which adds the offset to the pointer, before it uses it.
#define INPUT(name) Input name, ulong name##_offset
#define OUTPUT(name) Output name, ulong name##_offset
#define OPEN(name) name += name##_offset

// `index` counts elements. The bits above the element's are 0.
INLINE uint load_bits(Input data, int type, uint index) {
  if (SIZE_OF(type) == 1) return data[index];
  return SIZE_OF(type) == 2 ? ((global const ushort*)data)[index] : ((global const uint*)data)[index];
}

INLINE void store_bits(Output data, int type, uint index, uint bits) {
  if (SIZE_OF(type) == 1) data[index] = (uchar)bits;
  if (SIZE_OF(type) == 2) ((global ushort*)data)[index] = (ushort)bits;
  if (SIZE_OF(type) == 4) ((global uint*)data)[index] = bits;
}

// Exact. Neither this nor its inverse needs cl_khr_fp16.
INLINE float half_to_float(ushort bits) {
#if NVIDIA
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
#else
  return vload_half(0, (const half*)&bits);
#endif
}

// Rounds to nearest, halves to even.
INLINE ushort float_to_half(float value) {
  ushort bits;
#if NVIDIA
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#else
  vstore_half_rte(value, 0, (half*)&bits);
#endif
  return bits;
}

// Rounds to nearest, halves to even. A bf16 is the upper half of a float.
INLINE ushort float_to_bf16(float value) {
#if NVIDIA >= 80
  ushort bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#else
  // Just under half of the last place, and one more if that place is odd. On a NaN, the carry could reach the sign.
  return isnan(value) ? 0x7FC0 : (as_uint(value) + 0x7FFF + (as_uint(value) >> 16 & 1)) >> 16;
#endif
}

// An e5m2 is the upper half of an f16. Under an f16's exponent, which has one more bit, an e4m3 reads as 2^-8 of its
// value.
INLINE float float8_to_float(uint bits, int type) {
  if (type == F8_E5M2) return half_to_float((ushort)(bits << 8));
#if NVIDIA >= 89
  uint pair;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"((ushort)bits));
  return half_to_float((ushort)pair);
#else
  return (bits & 0x7F) == 0x7F ? NAN : 256 * half_to_float((ushort)((bits & 0x7F) << 7 | (bits & 0x80) << 8));
#endif
}

// Rounds to nearest, halves to even. Overflow gives the code after the largest value's: NaN in e4m3, infinity in e5m2.
INLINE uint float_to_float8(float value, int type) {
#if NVIDIA >= 89  // The instructions saturate.
  ushort pair;
  if (type == F8_E4M3) asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %1;" : "=h"(pair) : "f"(value));
  if (type == F8_E5M2) asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %1;" : "=h"(pair) : "f"(value));
  return pair + (type == F8_E4M3 ? fabs(value) > 464 : fabs(value) >= 61440);
#else
  const int dropped_bits = type == F8_E4M3 ? 20 : 21;
  const uint smallest_normal = as_uint(type == F8_E4M3 ? 0x1p-6f : 0x1p-14f);
  const float magnitude = fmin(fabs(value), 0x1p17f);
  // Subnormals have the spacing of the smallest normal values.
  const uint exponent = max(as_uint(magnitude) & 0x7F800000, smallest_normal);
  // Adding 2^(exponent + dropped_bits) rounds at this precision, and leaves the significand in the low bits.
  const uint significand = as_uint(magnitude + as_float(exponent + (dropped_bits << 23))) & 0xFF;
  const uint code = min(((exponent - smallest_normal) >> dropped_bits) + significand, type == F8_E4M3 ? 0x7Fu : 0x7Cu);
  return (isnan(value) ? 0x7F : code) | (as_uint(value) >> 24 & 0x80);
#endif
}

// For codes and s32. The bits above the element's must be 0.
INLINE int bits_to_int(uint bits, int type) {
  if (type == QASYMM8_SIGNED) return as_char((uchar)bits);
  return type == QSYMM16 ? as_short((ushort)bits) : as_int(bits);
}

// The stored value as a float, with no scale or offset applied. Exact, but for an s32 beyond 2^24. A code is placed in
// the significand of 2^23, because a GPU's conversion instruction runs at a quarter of the rate of an addition.
INLINE float bits_to_float(uint bits, int type) {
  if (type == F32) return as_float(bits);
  if (type == F16) return half_to_float((ushort)bits);
  if (type == BF16) return as_float(bits << 16);
  if (IS_FLOAT8(type)) return float8_to_float(bits, type);
  if (type == S32) return (float)as_int(bits);
  return as_float(bits ^ (BITS_OF_2_POW_23 - LOWEST_CODE(type))) - (0x1p23f - LOWEST_CODE(type));
}

// For codes, which saturate, and s32. The bits above the element's are undefined.
INLINE uint int_to_bits(int value, int type) {
  return as_uint(type == S32 ? value : clamp(value, LOWEST_CODE(type), HIGHEST_CODE(type)));
}

// Rounds to nearest, halves to even. Integers saturate, and NaN gives the lowest code. The bits above the element's are
// undefined.
INLINE uint float_to_bits(float value, int type) {
  if (type == F32) return as_uint(value);
  if (type == F16) return float_to_half(value);
  if (type == BF16) return float_to_bf16(value);
  if (IS_FLOAT8(type)) return float_to_float8(value, type);
  if (type == S32) return as_uint(convert_int_sat_rte(value));
  return as_uint(fmin(fmax(value, (float)LOWEST_CODE(type)), (float)HIGHEST_CODE(type)) + ROUNDING_BIAS);
}

INLINE float load_float(Input data, int type, uint index) { return bits_to_float(load_bits(data, type, index), type); }
INLINE int load_int(Input data, int type, uint index) { return bits_to_int(load_bits(data, type, index), type); }

INLINE void store_float(Output data, int type, uint index, float value) {
  store_bits(data, type, index, float_to_bits(value, type));
}

INLINE void store_int(Output data, int type, uint index, int value) {
  store_bits(data, type, index, int_to_bits(value, type));
}

// Unlike clamp(), it passes a NaN through.
INLINE float clamp_keeping_nan(float x, float low, float high) {
#if NVIDIA >= 80
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(low));
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(high));
  return x;
#else
  return x < low ? low : x > high ? high : x;
#endif
}

#if NVIDIA >= 80
// Unlike fmax(), it gives NaN if either operand is NaN.
INLINE float max_keeping_nan(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
#endif

// a * b + c, clamped to [0, 1].
INLINE float saturated_mad(float a, float b, float c) {
#if NVIDIA
  asm("fma.rn.sat.f32 %0, %0, %1, %2;" : "+f"(a) : "f"(b), "f"(c));
  return a;
#else
  return fmin(fmax(a * b + c, 0.0f), 1.0f);
#endif
}

#define CACHE_LINE_BYTES 128

// Starts loading a cache line into the L2 cache, for a kernel whose registers leave too few loads in flight. It is only
// a hint, which other devices go without.
INLINE void prefetch_line(Input at) {
#if NVIDIA
  asm volatile("prefetch.global.L2 [%0];" : : "l"(at));
#endif
}

#if NVIDIA
// Each of the selector's four low hex digits picks a byte: 0 to 3 from `a`, and 4 to 7 from `b`.
INLINE uint pick_bytes(uint a, uint b, uint selector) {
  asm("prmt.b32 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(selector));
  return a;
}
#endif

// The larger of each pair of 16-bit halves.
INLINE uint max_halves(uint a, uint b) {
#if NVIDIA >= 90
  asm("max.u16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
#else
  return as_uint(max(as_ushort2(a), as_ushort2(b)));
#endif
}

// log2(x) for x >= 1, within 2^-22 or 3 ulp, whichever is more.
INLINE float quick_log2(float x) {
#if NVIDIA
  asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return log2(x);
#endif
}

// 2^t within 3 ulp, for any t. A subnormal result may be flushed to 0.
INLINE float quick_exp2(float t) {
#if NVIDIA
  float value;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(value) : "f"(t));
  return value;
#else
  return exp2(t);
#endif
}
