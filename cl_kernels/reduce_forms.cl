// The arithmetic of each reduction. Options: TYPE; FORM, one of the five below.
#pragma once
#include "packets.cl"

#define SUM 0
#define SQUARES 1
#define PRODUCT 2
#define PEAK 3
#define INDEX 4

#define IS_CODE (SIZE_OF(TYPE) == 1)
#define IS_ORDERED (FORM == PEAK || FORM == INDEX)
#define IS_SCALED (FORM == PRODUCT && IS_CODE)
#define IS_TAGGED (FORM == INDEX || IS_SCALED)
#define OUT_TYPE (FORM == INDEX ? S32 : TYPE)

// Up to three dimensions that lie apart in the tensor, the innermost first.
typedef struct {
  uint sizes[3];
  uint strides[3];
} Walk;

// ReduceTask in ops/reduce.h explains the geometry and the scaling.
typedef struct {
  Walk kept;
  Walk reduced;
  uint outputs;
  uint lines;
  uint length;
  uint matrices;  // That add to one output.
  float sign;     // -1 for a minimum.
  float zero;     // The input's offset times `sign`.
  float factor;
  int exponent;
  float out_offset;
} Task;

INLINE uint offset_of(Walk walk, uint index) {
  if (index < walk.sizes[0]) return index * walk.strides[0];
  const uint outer = index / walk.sizes[0];
  return index % walk.sizes[0] * walk.strides[0] + outer % walk.sizes[1] * walk.strides[1] +
         outer / walk.sizes[1] * walk.strides[2];
}

// Where the elements of an output start, with `step` between neighbouring lines.
INLINE uint line_start(Task t, uint output, uint step) {
  if (output < t.lines) return output * step;
  return offset_of(t.kept, output / t.lines) + output % t.lines * step;
}

#if TYPE == S32
typedef int Value;
#define LOWEST INT_MIN
#define AS_VALUE as_int
#else
typedef float Value;
#define LOWEST (-INFINITY)
#define AS_VALUE as_float
#endif

// A result so far. The tag is a position, the exponent of a quantized product, or what a sum has rounded away.
typedef struct {
  Value value;
  uint tag;
} Partial;

// If nothing beats LOWEST, every element equals it, and a position of 0 is right.
INLINE Partial no_elements(void) {
  const Partial p = {IS_ORDERED ? LOWEST : FORM == PRODUCT ? 1 : 0, 0};
  return p;
}

INLINE Partial element(Packet packet, int lane, uint position, Task t) {
#if TYPE == S32
  const int value = int_at(packet, TYPE, lane) ^ (t.sign < 0 ? -1 : 0);
#else
  float value = float_at(packet, TYPE, lane) * (IS_ORDERED ? t.sign : 1);
  if (IS_CODE) value -= t.zero;
#endif
  const Partial p = {FORM == SQUARES ? value * value : value, FORM == INDEX ? position : 0};
  return p;
}

INLINE Partial load_element(Input x, uint index, uint position, Task t) {
  return element(load_aligned(x, TYPE, 1, index), 0, position, t);
}

// The first NaN beats everything.
INLINE bool beats(Value later, Value earlier) {
#if IS_FLOAT(TYPE)
  return !(later <= earlier) & (earlier == earlier);
#else
  return later > earlier;
#endif
}

INLINE Value larger(Value a, Value b) {
#if NVIDIA >= 80 && TYPE != S32
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return beats(b, a) ? b : a;
#endif
}

// The elements of `a` come before those of `b`.
INLINE Partial join(Partial a, Partial b) {
#if FORM == INDEX
  const bool replaced = beats(b.value, a.value);
  a.value = replaced ? b.value : a.value;
  a.tag = replaced ? b.tag : a.tag;
#elif FORM == PEAK
  a.value = larger(a.value, b.value);
#elif IS_SCALED
  // Factors are whole numbers, so a value is 0 or is brought back to a size in [1, 2).
  const float product = a.value * b.value;
  const int shift = max((as_int(fabs(product)) >> 23) - 127, 0);
  a.value = as_float(as_int(product) - (shift << 23));
  a.tag += b.tag + shift;
#elif FORM == PRODUCT
  a.value *= b.value;
#elif TYPE == S32
  a.value = as_int(as_uint(a.value) + as_uint(b.value));
#else
  a.value += b.value;
#endif
  return a;
}

// With no branch, so that the loads behind both are in flight together.
INLINE Partial either(bool condition, Partial a, Partial b) {
  const Partial p = {condition ? a.value : b.value, condition ? a.tag : b.tag};
  return p;
}

INLINE Partial join_if(bool wanted, Partial a, Partial b) { return either(wanted, join(a, b), a); }

// For elements in any order.
INLINE Partial merge(Partial a, Partial b) { return FORM == INDEX && b.tag < a.tag ? join(b, a) : join(a, b); }

// `join` for a loop of any length: a float sum is compensated.
INLINE Partial accumulate(Partial total, Partial later) {
#if FORM <= SQUARES && TYPE != S32
  const float term = later.value + as_float(total.tag);
  const float sum = total.value + term;
  const Partial p = {sum, isfinite(sum) ? as_uint(term - (sum - total.value)) : 0};
  return p;
#else
  return join(total, later);
#endif
}

INLINE uint result_bits(Partial p, Task t) {
  if (FORM == INDEX) return p.tag;
#if TYPE == S32
  return p.value ^ (t.sign < 0 ? -1 : 0);
#else
  if (IS_SCALED) p.value *= as_float((clamp((int)p.tag + t.exponent, -64, 64) + 127) << 23);
  return float_to_bits(IS_CODE ? p.value * t.factor + t.out_offset : p.value * t.factor, TYPE);
#endif
}
