// Tensors and their elements. `type` is always a constant, so each switch on it folds away.
// NVIDIA is that vendor's compute capability where its forms of the primitives are wanted, else 0.
#pragma once

#define F32 0
#define F16 1
#define S32 2
#define QASYMM8 3
#define QASYMM8_SIGNED 4
#define QASYMM16 5
#define QSYMM16 6

#define IS_FLOAT(type) ((type) <= F16)
#define IS_SIGNED_CODE(type) ((type) == QASYMM8_SIGNED || (type) == QSYMM16)
#define SIZE_OF(type) ((type) == F32 || (type) == S32 ? 4 : (type) == QASYMM8 || (type) == QASYMM8_SIGNED ? 1 : 2)
#define LOWEST_CODE(type) ((type) == QASYMM8_SIGNED ? -128 : (type) == QSYMM16 ? -32768 : 0)
#define HIGHEST_CODE(type) (LOWEST_CODE(type) + (SIZE_OF(type) == 1 ? 255 : 65535))

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")

typedef global const uchar* Input;
typedef global uchar* Output;

// A tensor is a buffer and a byte offset, since sub-buffers must be aligned. OPEN adds the two.
#define INPUT(name) Input name, ulong name##_offset
#define OUTPUT(name) Output name, ulong name##_offset
#define OPEN(name) name += name##_offset

// An element's bits, in the low end of a word.
INLINE uint load_bits(Input data, int type, uint index) {
  if (SIZE_OF(type) == 1) return data[index];
  return SIZE_OF(type) == 2 ? ((global const ushort*)data)[index] : ((global const uint*)data)[index];
}

INLINE void store_bits(Output data, int type, uint index, uint bits) {
  if (SIZE_OF(type) == 1) data[index] = (uchar)bits;
  if (SIZE_OF(type) == 2) ((global ushort*)data)[index] = (ushort)bits;
  if (SIZE_OF(type) == 4) ((global uint*)data)[index] = bits;
}

INLINE float half_to_float(ushort bits) {
#if NVIDIA
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
#else
  return vload_half(0, (const half*)&bits);
#endif
}

INLINE ushort float_to_half(float value) {
  ushort bits;
#if NVIDIA
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#else
  vstore_half_rte(value, 0, (half*)&bits);
#endif
  return bits;
}

INLINE int bits_to_int(uint bits, int type) {
  if (type == QASYMM8_SIGNED) return as_char((uchar)bits);
  return type == QSYMM16 ? as_short((ushort)bits) : as_int(bits);
}

// A float's value, or a code. Codes go through the bits of 2^23: conversions run at a quarter of the rate.
INLINE float bits_to_float(uint bits, int type) {
  if (type == F32) return as_float(bits);
  if (type == F16) return half_to_float((ushort)bits);
  if (type == S32) return (float)as_int(bits);
  return as_float(bits ^ (0x4B000000u - LOWEST_CODE(type))) - (0x1p23f - LOWEST_CODE(type));
}

// Codes saturate. Bits above the element's are undefined.
INLINE uint int_to_bits(int value, int type) {
  return as_uint(type == S32 ? value : clamp(value, LOWEST_CODE(type), HIGHEST_CODE(type)));
}

// Codes round, halves to even, and saturate; NaN gives the lowest. Bits above the element's are undefined.
INLINE uint float_to_bits(float value, int type) {
  if (type == F32) return as_uint(value);
  if (type == F16) return float_to_half(value);
  if (type == S32) return as_uint(convert_int_sat_rte(value));
  return as_uint(fmin(fmax(value, (float)LOWEST_CODE(type)), (float)HIGHEST_CODE(type)) + 0x1.8p23f);
}

INLINE float load_float(Input data, int type, uint index) { return bits_to_float(load_bits(data, type, index), type); }
INLINE int load_int(Input data, int type, uint index) { return bits_to_int(load_bits(data, type, index), type); }

INLINE void store_float(Output data, int type, uint index, float value) {
  store_bits(data, type, index, float_to_bits(value, type));
}

INLINE void store_int(Output data, int type, uint index, int value) {
  store_bits(data, type, index, int_to_bits(value, type));
}

// 2^t within 3 ulp. A subnormal result may be 0.
INLINE float quick_exp2(float t) {
#if NVIDIA
  float value;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(value) : "f"(t));
  return value;
#else
  return exp2(t);
#endif
}
