// The arithmetic of the three forms of softmax. Options: TYPE; FORM.
//   term_of(x, peak)   what is kept of an element; -inf stands for a spare lane
//   weight_of(term)    what it adds to the line's total
//   factor_of(total)   what the line's elements share
//   result_of(term, factor)
#pragma once

#include "fixed_point.cl"
#include "packets.cl"

#define PLAIN 0
#define LOGARITHM 1
#define FIXED_POINT 2

typedef struct {
  uint lines;
  uint length;
  uint inner;
  float gain;
  float out_steps;
  float out_offset;
} Shared;

typedef global const uint* ExpTable;

// Not -inf, so that a part of a line with nothing else in it adds 0 to the total, and not NaN.
#define NO_PEAK (IS_FLOAT(TYPE) ? -FLT_MAX : 0.0f)

// Only differences between logits matter, so codes keep their bias. They then compare as integers, three at a time.
INLINE float logit_at(Packet packet, int lane) {
  return IS_FLOAT(TYPE) ? float_at(packet, TYPE, lane) : biased_code_at(packet, TYPE, lane);
}

INLINE float logit_of(uint bits) {
  const Packet packet = {{bits}};
  return logit_at(packet, 0);
}

INLINE float higher(float a, float b) { return IS_FLOAT(TYPE) ? fmax(a, b) : as_float(max(as_int(a), as_int(b))); }

// For lanes in rising order: the first of a word overwrites all of it.
INLINE void put_result(Packet* packet, int lane, uint bits) {
  if (lane * SIZE_OF(TYPE) % 4 == 0) packet->word[lane * SIZE_OF(TYPE) / 4] = bits;
  if (lane * SIZE_OF(TYPE) % 4 != 0) put_bits(packet, TYPE, lane, bits);
}

INLINE uint line_start(Shared s, uint line) { return line / s.inner * s.length * s.inner + line % s.inner; }

#if FORM == FIXED_POINT

// From this total on every result is the lowest code, so sums may stop here.
#define SUM_LIMIT (1u << 28)

INLINE float add_weights(float a, float b) { return as_float(min(as_uint(a) + as_uint(b), SUM_LIMIT)); }
// An item's own weights stay far below the limit.
INLINE float add_few_weights(float a, float b) { return as_float(as_uint(a) + as_uint(b)); }

// Terms, weights and totals are integers in the bits of a float, so that the loops serve every form.
// The table holds each exponential plus the half that rounds its weight.
#define TERM_BIAS 2048

INLINE float term_of(float x, float peak, Shared s, ExpTable table) {
  return as_float(table[min(as_uint(peak) - as_uint(x), 256u)]);
}
INLINE float weight_of(float term) { return as_float(as_uint(term) >> 12); }
INLINE float rescaled(float total, float peak, float line_peak, Shared s) { return total; }

typedef struct {
  uint reciprocal;
  uint shift;
  ulong halves;  // Of both roundings, less what the bias adds to the product.
} Factor;

// gemmlowp's one_over_one_plus_x_for_x_in_0_1 of the total's significand: three Newton steps in Q2.29.
INLINE Factor factor_of(float total, Shared s) {
  const int headroom = clz(max(as_int(total), 1 << 19));
  const int half_divisor = as_int(total) << (headroom - 1);
  int estimate = 1515870810 + high_multiply(half_divisor, -1010580540);  // 48/17 - 32/17 d
  for (int step = 0; step < 3; ++step) {
    estimate += high_multiply(estimate, (1 << 29) - high_multiply(half_divisor, estimate)) * 4;
  }
  const uint reciprocal = add_sat(estimate, estimate);
  const uint shift = 34 - headroom;
  const Factor factor = {reciprocal, shift, (1UL << (31 + shift)) + (1 << 30) - (ulong)reciprocal * TERM_BIAS};
  return factor;
}

// A rounding product and a rounding shift, as one product whose high word is shifted.
INLINE uint result_of(float term, Factor factor, Shared s) {
  const uint high = (uint)(((ulong)as_uint(term) * factor.reciprocal + factor.halves) >> 32);
  return min(high >> factor.shift, 255u) + LOWEST_CODE(TYPE);
}

#else

typedef float Factor;

INLINE float add_weights(float a, float b) { return a + b; }
INLINE float add_few_weights(float a, float b) { return a + b; }

#if FORM == PLAIN

INLINE float term_of(float x, float peak, Shared s, ExpTable table) { return quick_exp2((x - peak) * s.gain); }
INLINE float weight_of(float term) { return term; }

// No term is above 1, so capping the factor saturates every code. The others' codes are then 0 either way.
INLINE Factor factor_of(float total, Shared s) {
  return IS_FLOAT(TYPE) ? 1.0f / total : fmin(256.0f / total, 255.499f);
}

// A code's sum rounds as in float_to_bits.
INLINE uint result_of(float term, Factor factor, Shared s) {
  return IS_FLOAT(TYPE) ? float_to_bits(term * factor, TYPE) : as_uint(term * factor + (0x1.8p23f + LOWEST_CODE(TYPE)));
}

#else

INLINE float term_of(float x, float peak, Shared s, ExpTable table) { return (x - peak) * s.gain; }
INLINE float weight_of(float z) { return quick_exp2(z * M_LOG2E_F); }
INLINE Factor factor_of(float total, Shared s) { return s.out_offset - log(total) * s.out_steps; }

INLINE uint result_of(float z, Factor factor, Shared s) {
  return float_to_bits(IS_FLOAT(TYPE) ? z + factor : z * s.out_steps + factor, TYPE);
}

#endif

// A part's total, which is relative to its own peak, made relative to the line's.
INLINE float rescaled(float total, float peak, float line_peak, Shared s) {
  return total * weight_of(term_of(peak, line_peak, s, 0));
}

#endif

// A total with Kahan's correction, for loops of any length.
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

// Any length and stride, by one item alone.
INLINE void whole_line(Input x, Output y, uint start, Shared s, ExpTable table) {
  const uint end = start + s.length * s.inner;
  float peak = NO_PEAK;
  for (uint at = start; at < end; at += s.inner) peak = higher(peak, logit_of(load_bits(x, TYPE, at)));
  Sum sum = {0, 0};
  for (uint at = start; at < end; at += s.inner) {
    sum = accumulate(sum, weight_of(term_of(logit_of(load_bits(x, TYPE, at)), peak, s, table)));
  }
  const Factor factor = factor_of(sum.total, s);
  for (uint at = start; at < end; at += s.inner) {
    store_bits(y, TYPE, at, result_of(term_of(logit_of(load_bits(x, TYPE, at)), peak, s, table), factor, s));
  }
}

#ifdef HELD  // The logits that an item keeps in registers.

INLINE float peak_of(const float* held) {
  float peak = NO_PEAK;
  UNROLL for (int i = 0; i < HELD; ++i) peak = higher(peak, held[i]);
  return peak;
}

// Replaces each logit with its term, and gives their total.
INLINE float make_terms(float* held, float peak, Shared s, ExpTable table) {
  float totals[2] = {0, 0};
  UNROLL for (int i = 0; i < HELD; ++i) {
    held[i] = term_of(held[i], peak, s, table);
    totals[i % 2] = add_few_weights(totals[i % 2], weight_of(held[i]));
  }
  return add_weights(totals[0], totals[1]);
}

#endif
