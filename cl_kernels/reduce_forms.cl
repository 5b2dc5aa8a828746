// The arithmetic of each reduction, apart from how elements are divided among work-items.
//
// The host views the input as a set of matrices (see `ReduceTask` in lib/ops/reduce.h). A line is the row or column of
// one matrix that is reduced, and an output reduces the same line of `matrices` matrices.
//
// `accumulate` adds an element to an Accumulator, `merge` combines two, and `finish` turns one into the output. A mean
// is a scaled sum, and a minimum is the peak (the maximum) of the negated values. Build options: TYPE; FORM.
#pragma once
#include "packets.cl"

// `ReduceForm` in lib/ops/reduce.h has the same order.
#define SUM 0
#define SQUARES 1
#define PRODUCT 2
#define PEAK 3
#define INDEX 4  // The position of the first peak.

#define QUANTIZED IS_BYTE_CODE(TYPE)
#define FINDS_PEAK (FORM == PEAK || FORM == INDEX)
// A product of codes would soon overflow a float, so its exponent is kept apart.
#define KEEPS_EXPONENT (FORM == PRODUCT && QUANTIZED)
// Whether `merge` reads the tag of its second accumulator.
#define MERGES_TAG (FORM == INDEX || KEEPS_EXPONENT)
#define OUT_TYPE (FORM == INDEX ? S32 : TYPE)

// Up to three dimensions that are not adjacent in the tensor, the innermost first.
typedef struct {
  uint sizes[3];
  uint strides[3];
} Walk;

typedef struct {
  Walk kept;     // Leads to the matrices of different outputs.
  Walk reduced;  // Leads to the matrices of one output.
  uint outputs;
  uint lines;     // In one matrix.
  uint length;    // Of a line.
  uint matrices;  // For each output.
  float sign;     // -1 for a minimum, else 1.
  float zero;     // The input's offset times `sign`.
  float factor;   // output = reduction * factor * 2^exponent + out_offset
  int exponent;
  float out_offset;
} ReduceTask;
CHECK_HOST_SIZE(ReduceTask);

// The element offset of a walk's matrix number `index`. The first branch spares most problems the divisions.
INLINE uint offset_of(Walk walk, uint index) {
  if (index < walk.sizes[0]) return index * walk.strides[0];
  const uint outer = index / walk.sizes[0];
  return index % walk.sizes[0] * walk.strides[0] + outer % walk.sizes[1] * walk.strides[1] +
         outer / walk.sizes[1] * walk.strides[2];
}

// The index of an output's first element, where adjacent lines start `step` apart.
INLINE uint line_start(ReduceTask t, uint output, uint step) {
  if (output < t.lines) return output * step;
  return offset_of(t.kept, output / t.lines) + output % t.lines * step;
}

#if TYPE == S32
typedef int Value;
#define LOWEST INT_MIN
#define AS_VALUE as_int
#elif IS_FLOAT(TYPE) || QUANTIZED
typedef float Value;
#define LOWEST (-INFINITY)
#define AS_VALUE as_float
#else
#error "reduce takes floats, s32, qasymm8 and qasymm8_signed"
#endif

// The reduction of some of an output's elements. The tag depends on the form: for INDEX, the peak's position; for a
// product of codes, its exponent; for a float sum, the bits of Kahan's correction.
typedef struct {
  Value value;
  uint tag;
} Accumulator;
CHECK_HOST_SIZE(Accumulator);

// For INDEX, if no element beats LOWEST then all of them equal it, and position 0 is the right answer.
INLINE Accumulator empty_accumulator(void) {
  const Accumulator acc = {FINDS_PEAK ? LOWEST : FORM == PRODUCT ? 1 : 0, 0};
  return acc;
}

// An accumulator of one element, which is at `position` in its line.
INLINE Accumulator accumulator_of(Packet packet, int lane, uint position, ReduceTask t) {
#if TYPE == S32
  // The complement reverses the order as negation does, but cannot overflow.
  const int value = int_at(packet, TYPE, lane) ^ (t.sign < 0 ? -1 : 0);
#else
  float value = float_at(packet, TYPE, lane) * (FINDS_PEAK ? t.sign : 1);
  if (QUANTIZED) value -= t.zero;
#endif
  const Accumulator acc = {FORM == SQUARES ? value * value : value, FORM == INDEX ? position : 0};
  return acc;
}

// The same, for the element at `index` in the tensor.
INLINE Accumulator load_element(Input x, uint index, uint position, ReduceTask t) {
  return accumulator_of(load_aligned(x, TYPE, 1, index), 0, position, t);
}

// Whether `later` replaces `earlier` as the peak. A tie keeps the earlier, and the first NaN beats everything.
INLINE bool beats(Value later, Value earlier) {
#if IS_FLOAT(TYPE)
  return !(later <= earlier) & (earlier == earlier);
#else
  return later > earlier;
#endif
}

INLINE Value larger(Value a, Value b) {
#if NVIDIA >= 80 && TYPE != S32
  return max_keeping_nan(a, b);
#else
  return beats(b, a) ? b : a;
#endif
}

// For INDEX, the elements of `a` must come before those of `b`. An s32 sum wraps.
INLINE Accumulator merge(Accumulator a, Accumulator b) {
#if FORM == INDEX
  const bool replaced = beats(b.value, a.value);
  a.value = replaced ? b.value : a.value;
  a.tag = replaced ? b.tag : a.tag;
#elif FORM == PEAK
  a.value = larger(a.value, b.value);
#elif KEEPS_EXPONENT
  // The factors are integers, so a product is 0 or at least 1 in magnitude. Move its exponent to the tag, which leaves
  // a magnitude in [1, 2).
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

// Selects without a branch, so that the loads behind both operands can be in flight together.
INLINE Accumulator select_accumulator(bool condition, Accumulator a, Accumulator b) {
  const Accumulator acc = {condition ? a.value : b.value, condition ? a.tag : b.tag};
  return acc;
}

// For INDEX, the element must come after those of `acc`.
INLINE Accumulator accumulate(Accumulator acc, Packet packet, int lane, uint position, ReduceTask t) {
  return merge(acc, accumulator_of(packet, lane, position, t));
}

INLINE Accumulator merge_if(bool wanted, Accumulator a, Accumulator b) {
  return select_accumulator(wanted, merge(a, b), a);
}

// `merge` for accumulators whose elements may be in any order.
INLINE Accumulator merge_unordered(Accumulator a, Accumulator b) {
  return FORM == INDEX && b.tag < a.tag ? merge(b, a) : merge(a, b);
}

// `merge` for a loop of any length: a float sum gets Kahan's correction, so that its error does not grow with the
// count. The correction is dropped once the sum is not finite, since it would be NaN.
INLINE Accumulator merge_compensated(Accumulator total, Accumulator later) {
#if (FORM == SUM || FORM == SQUARES) && TYPE != S32
  const float term = later.value + as_float(total.tag);
  const float sum = total.value + term;
  const Accumulator acc = {sum, isfinite(sum) ? as_uint(term - (sum - total.value)) : 0};
  return acc;
#else
  return merge(total, later);
#endif
}

// The bits of the output.
INLINE uint finish(Accumulator acc, ReduceTask t) {
  if (FORM == INDEX) return acc.tag;
#if TYPE == S32
  return acc.value ^ (t.sign < 0 ? -1 : 0);
#else
  // Beyond 2^+-64 the result saturates or rounds to the offset anyway, and the clamp keeps the power a normal float.
  if (KEEPS_EXPONENT) acc.value *= as_float((clamp((int)acc.tag + t.exponent, -64, 64) + 127) << 23);
  return float_to_bits(QUANTIZED ? acc.value * t.factor + t.out_offset : acc.value * t.factor, TYPE);
#endif
}
