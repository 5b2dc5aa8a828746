// What pool2d does with a packet of channels. Options: TYPE; AVERAGE, else the maximum; WIDTH channels in a packet.
#pragma once

#include "packets.cl"

#define EACH(i, count) UNROLL for (int i = 0; i < (count); ++i)

// lib/ops/pool2d.h says what each is.
typedef struct {
  int zero;
  float factor, offset, low, high;
  uint keeps_codes;
} Scaling;

// A Partial is the maximum or the sum of up to 128 taps. A Sum is one lane's, of any number.
#if IS_FLOAT(TYPE)

#define PARTS WIDTH
typedef float Part;
typedef float Sum;

// The word that padding is read as.
#define PADDING (AVERAGE ? 0 : TYPE == F32 ? 0xFF800000u : 0xFC00FC00u)

INLINE Part part_of(Packet packet, int part) { return float_at(packet, TYPE, part); }

INLINE Part merge_parts(Part a, Part b) {
#if AVERAGE
  return a + b;
#elif NVIDIA >= 80
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a > b || isnan(a) ? a : b;
#endif
}

INLINE Sum lane_of(const Part* parts, int lane) { return parts[lane]; }

INLINE uint result_bits(Sum sum, uint terms, float share, Scaling scaling) {
  const float value = sum * share;
  return float_to_bits(value < scaling.low ? scaling.low : value > scaling.high ? scaling.high : value, TYPE);
}

#else

// Codes count from the lowest, two to a word: a packet's even bytes, then its odd ones.
#define PARTS (WIDTH == 1 ? 1 : WIDTH / 2)
typedef uint Part;
typedef int Sum;

#define PADDING (IS_SIGNED_CODE(TYPE) ? 0x80808080u : 0)

INLINE Part part_of(Packet packet, int part) {
  return ((packet.word[part / 2] >> (part % 2 * 8)) ^ PADDING) & 0x00FF00FFu;
}

INLINE Part merge_parts(Part a, Part b) {
#if AVERAGE
  return a + b;
#elif NVIDIA >= 90
  asm("max.u16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
#else
  return as_uint(max(as_ushort2(a), as_ushort2(b)));
#endif
}

INLINE Sum lane_of(const Part* parts, int lane) {
  return parts[lane / 4 * 2 + lane % 2] >> (lane / 2 % 2 * 16) & 0xFFFF;
}

INLINE uint result_bits(Sum sum, uint terms, float share, Scaling scaling) {
  const float code = (sum - (int)terms * (scaling.zero - LOWEST_CODE(TYPE))) * share + scaling.offset;
  return as_uint(fmin(fmax(code, scaling.low), scaling.high) + 0x1.8p23f);
}

#endif

typedef struct {
  Part parts[PARTS];
} Partial;

INLINE Packet padding(void) {
  const Packet packet = {{PADDING, PADDING, PADDING, PADDING}};
  return packet;
}

INLINE Partial merge(Partial a, Partial b) {
  EACH(part, PARTS) a.parts[part] = merge_parts(a.parts[part], b.parts[part]);
  return a;
}

INLINE Partial partial_of(const Packet* taps, int count) {
  Partial partial;
  EACH(part, PARTS) {
    Part all = part_of(taps[0], part);
    EACH(tap, count - 1) all = merge_parts(all, part_of(taps[tap + 1], part));
    partial.parts[part] = all;
  }
  return partial;
}

INLINE Packet result_of_sums(const Sum* sums, uint terms, Scaling scaling) {
  const float share = scaling.factor / terms;
  Packet result = {{0}};
  EACH(lane, WIDTH) put_bits(&result, TYPE, lane, result_bits(sums[lane], terms, share, scaling));
  return result;
}

INLINE Packet result_of(Partial partial, uint taps, Scaling scaling) {
#if !IS_FLOAT(TYPE) && !AVERAGE
  if (scaling.keeps_codes) {
    Packet result = padding();
    EACH(part, PARTS) result.word[part / 2] ^= partial.parts[part] << (part % 2 * 8);
    return result;
  }
#endif
  Sum sums[WIDTH];
  EACH(lane, WIDTH) sums[lane] = lane_of(partial.parts, lane);
  return result_of_sums(sums, AVERAGE ? taps : 1, scaling);
}
