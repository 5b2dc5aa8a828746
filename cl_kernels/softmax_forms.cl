// The arithmetic of softmax, apart from how lines are divided among work-items.
//
// A line is the elements along the softmax axis, a logit is one of them, and the peak is the largest. Every kernel
// finds the peak, sums the weights, and writes the results, through four functions that each form defines:
//
//                            PLAIN         LOGARITHM      FIXED_POINT
//   term_of(x, peak)         exp(z)        z              exp(z) from a table     z = beta * (x - peak), in real units
//   weight_of(term)          term          exp(term)      term in Q12.19          summed over the line into `total`
//   factor_of(total)         1 / total     -log(total)    1 / total in Q0.31      computed once for a line
//   result_of(term, factor)  product       sum            product                 the bits to store
//
// The LOGARITHM of codes scales its terms differently; see below. A logit of -infinity has a weight of 0, and fills the
// lanes that lie outside a line. Build options: TYPE; FORM.
#pragma once

#include "divisor.cl"
#include "fixed_point.cl"
#include "packets.cl"
#include "teams.cl"

// `SoftmaxForm` in lib/ops/softmax.h has the same order.
#define PLAIN 0
#define LOGARITHM 1
#define FIXED_POINT 2

#if !IS_FLOAT(TYPE) && !IS_BYTE_CODE(TYPE)
#error "softmax takes floats, qasymm8 and qasymm8_signed"
#endif

typedef struct {
  uint lines;
  uint length;
  Divisor inner;  // The stride between a line's elements; 1 if they are contiguous.
  float gain;     // From a difference of stored values to z, times log2(e) but for a LOGARITHM of floats.
  // For the LOGARITHM of codes, in units of the output's whole range: a difference of 1 between codes, a factor of 2 in
  // the total, and real 0.
  float out_per_code, out_per_octave, out_zero;
  uint ahead;  // Elements by which prefetches lead loads, or 0 for none.
} SoftmaxTask;
CHECK_HOST_SIZE(SoftmaxTask);

// For FIXED_POINT, else null: the terms of the codes 0 to 255 below the peak, then one for lanes outside the line.
typedef global const uint* ExpTable;

// The peak of no logits. It is finite so that, where all logits are -infinity, x - peak is not NaN.
#define NO_PEAK (IS_FLOAT(TYPE) ? -FLT_MAX : 0.0f)

// Only differences between logits matter, so a code keeps the bias of 2^23 from biased_code_at.
INLINE float logit_at(Packet packet, int lane) {
  return IS_FLOAT(TYPE) ? float_at(packet, TYPE, lane) : biased_code_at(packet, TYPE, lane);
}

INLINE float logit_of(uint bits) {
  return IS_FLOAT(TYPE) ? bits_to_float(bits, TYPE) : as_float(bits ^ (BITS_OF_2_POW_23 - LOWEST_CODE(TYPE)));
}

// Biased codes are positive floats, so they compare as integers, for which some GPUs have a three-way maximum.
INLINE float max_logit(float a, float b) { return IS_FLOAT(TYPE) ? fmax(a, b) : as_float(max(as_int(a), as_int(b))); }

// A cheaper put_bits, for lanes that are written in rising order: the first lane of a word overwrites all of it.
INLINE void put_result(Packet* packet, int lane, uint bits) {
  if (lane * SIZE_OF(TYPE) % 4 == 0) packet->word[lane * SIZE_OF(TYPE) / 4] = bits;
  if (lane * SIZE_OF(TYPE) % 4 != 0) put_bits(packet, TYPE, lane, bits);
}

// The index of a line's first element.
INLINE uint line_start(SoftmaxTask s, uint line) {
  return line + quotient(line, s.inner) * (s.length - 1) * s.inner.value;
}

#if FORM == FIXED_POINT

// Terms, weights and totals are integers, carried in the bits of floats so that the kernels serve every form.

// 512 in Q12.19. From this total on, every result is the lowest code, so sums saturate here.
#define SUM_LIMIT (1u << 28)

INLINE float add_weights(float a, float b) { return as_float(min(as_uint(a) + as_uint(b), SUM_LIMIT)); }
// A weight is at most 2^19, so the few that one work-item holds need no saturation.
INLINE float add_weights_unsaturated(float a, float b) { return as_float(as_uint(a) + as_uint(b)); }

// A table entry is exp(z) in Q0.31 plus this half, so that the shift by 12 in weight_of rounds to nearest.
#define TERM_BIAS 2048

INLINE float term_of(float x, float peak, SoftmaxTask s, ExpTable table) {
  return as_float(table[min(as_uint(peak) - as_uint(x), 256u)]);
}
INLINE float weight_of(float term, SoftmaxTask s) { return as_float(as_uint(term) >> 12); }
// Rescaling would not be bit-exact, so the host arranges that totals are already relative to the line's peak.
INLINE float rescale_total(float total, float peak, float line_peak, SoftmaxTask s) { return total; }

typedef struct {
  uint reciprocal;
  uint shift;
  ulong rounding_terms;  // The halves of both roundings, less what TERM_BIAS adds to the product.
} Factor;

// The reciprocal of the total's significand, bit for bit as gemmlowp's one_over_one_plus_x_for_x_in_0_1: three Newton
// steps in Q2.29.
INLINE Factor factor_of(float total, SoftmaxTask s) {
  // A real line's total is at least the peak's own weight, 2^19. The floor is for work-items that have no line.
  const int headroom = clz(max(as_int(total), 1 << 19));
  const int half_divisor = as_int(total) << (headroom - 1);
  int estimate = 1515870810 + high_multiply(half_divisor, -1010580540);  // 48/17 - 32/17 d
  for (int step = 0; step < 3; ++step) {
    estimate += high_multiply(estimate, (1 << 29) - high_multiply(half_divisor, estimate)) * 4;
  }
  const uint reciprocal = add_sat(estimate, estimate);
  // The total is its significand times 2^(12 - headroom). Going from Q0.31 to 256 output steps shifts by 23 more, and
  // taking the high word in result_of by 1 less.
  const uint shift = 34 - headroom;
  const Factor factor = {reciprocal, shift, (1UL << (31 + shift)) + (1 << 30) - (ulong)reciprocal * TERM_BIAS};
  return factor;
}

// A rounding multiplication and a rounding shift, fused into one 64-bit product whose high word is shifted.
INLINE uint result_of(float term, Factor factor, SoftmaxTask s) {
  const uint high = (uint)(((ulong)as_uint(term) * factor.reciprocal + factor.rounding_terms) >> 32);
  return min(high >> factor.shift, 255u) + LOWEST_CODE(TYPE);
}

#elif FORM == PLAIN || FORM == LOGARITHM

typedef float Factor;

INLINE float add_weights(float a, float b) { return a + b; }
INLINE float add_weights_unsaturated(float a, float b) { return a + b; }

#if FORM == PLAIN

INLINE float term_of(float x, float peak, SoftmaxTask s, ExpTable table) { return quick_exp2((x - peak) * s.gain); }
INLINE float weight_of(float term, SoftmaxTask s) { return term; }

// Codes have a scale of 1/256. No term exceeds 1, so a cap just under 255.5 saturates the result with no clamp per
// element. It applies only when the peak has nearly all of the total, so the other results hardly move.
INLINE Factor factor_of(float total, SoftmaxTask s) {
  return IS_FLOAT(TYPE) ? 1.0f / total : fmin(256.0f / total, 255.499f);
}

INLINE uint result_of(float term, Factor factor, SoftmaxTask s) {
  return IS_FLOAT(TYPE) ? float_to_bits(term * factor, TYPE)
                        : as_uint(term * factor + (ROUNDING_BIAS + LOWEST_CODE(TYPE)));
}

#elif IS_FLOAT(TYPE)  // LOGARITHM

INLINE float term_of(float x, float peak, SoftmaxTask s, ExpTable table) { return (x - peak) * s.gain; }
INLINE float weight_of(float z, SoftmaxTask s) { return quick_exp2(z * M_LOG2E_F); }
INLINE Factor factor_of(float total, SoftmaxTask s) { return -log(total); }
INLINE uint result_of(float z, Factor factor, SoftmaxTask s) { return float_to_bits(z + factor, TYPE); }

#else  // LOGARITHM

// Codes are compute-bound. So a term is left unscaled, and a result is found as a share of the output's range, where
// a GPU clamps it for free.
INLINE float term_of(float x, float peak, SoftmaxTask s, ExpTable table) { return x - peak; }
INLINE float weight_of(float term, SoftmaxTask s) { return quick_exp2(term * s.gain); }
INLINE Factor factor_of(float total, SoftmaxTask s) { return s.out_zero - quick_log2(total) * s.out_per_octave; }

INLINE uint result_of(float term, Factor factor, SoftmaxTask s) {
  return as_uint(saturated_mad(term, s.out_per_code, factor) * 255 + (ROUNDING_BIAS + LOWEST_CODE(TYPE)));
}

#endif

// Converts a total that is relative to `peak` into one that is relative to `line_peak`, which must not be lower.
INLINE float rescale_total(float total, float peak, float line_peak, SoftmaxTask s) {
  return total * weight_of(term_of(peak, line_peak, s, 0), s);
}

#else
#error "softmax has no such FORM"
#endif

// An accumulator of weights with Kahan's correction, so that its error does not grow with the line's length.
typedef struct {
  float total;
  float excess;
} Sum;

INLINE Sum accumulate(Sum sum, float weight) {
  if (FORM == FIXED_POINT) {
    sum.total = add_weights(sum.total, weight);
    return sum;
  }
  const float corrected = weight - sum.excess;
  const float total = sum.total + corrected;
  const Sum next = {total, (total - sum.total) - corrected};
  return next;
}

// One work-item computes a line of any length and stride, in three passes: the peak, the total and the results.
INLINE void softmax_of_line(Input x, Output y, uint start, SoftmaxTask s, ExpTable table) {
  const uint end = start + s.length * s.inner.value;
  float peak = NO_PEAK;
  for (uint at = start; at < end; at += s.inner.value) peak = max_logit(peak, logit_of(load_bits(x, TYPE, at)));
  Sum sum = {0, 0};
  for (uint at = start; at < end; at += s.inner.value) {
    sum = accumulate(sum, weight_of(term_of(logit_of(load_bits(x, TYPE, at)), peak, s, table), s));
  }
  const Factor factor = factor_of(sum.total, s);
  for (uint at = start; at < end; at += s.inner.value) {
    store_bits(y, TYPE, at, result_of(term_of(logit_of(load_bits(x, TYPE, at)), peak, s, table), factor, s));
  }
}

#ifdef HELD  // The number of logits that a work-item holds in registers.

DEFINE_TEAM_REDUCTION(team_peak, float, max_logit)
DEFINE_TEAM_REDUCTION(team_total, float, add_weights)

// Whether a work-item with `count` logits has number `i`. Members share a line evenly, and the host rounds the largest
// share up to HELD by less than this step, so only the last few need a test at run time.
#define HELD_STEP (HELD <= 8 ? 2 : 4)
INLINE bool is_held(int i, uint count) { return i < HELD - HELD_STEP || i < count; }

INLINE float peak_of(const float* held) {
  float peak = NO_PEAK;
  UNROLL for (int i = 0; i < HELD; ++i) peak = max_logit(peak, held[i]);
  return peak;
}

// Replaces each logit with its term, and returns the total of their weights. Two accumulators halve the chain of
// dependent additions.
INLINE float make_terms(float* held, float peak, SoftmaxTask s, ExpTable table) {
  float totals[2] = {0, 0};
  UNROLL for (int i = 0; i < HELD; ++i) {
    held[i] = term_of(held[i], peak, s, table);
    totals[i % 2] = add_weights_unsaturated(totals[i % 2], weight_of(held[i], s));
  }
  return add_weights(totals[0], totals[1]);
}

#endif
