// The arithmetic of average and max pooling, on one packet of channels. A tap is one pixel of a window.
//
// An Accumulator holds each channel's sum or maximum over at most 128 taps, in an array of Words. A Word is one channel
// of floats, or two channels of codes as 16-bit halves. A Sum is one channel's total over any number of taps.
//
// Build options: TYPE; AVERAGE, 1 for the mean and 0 for the maximum; WIDTH, the channels in a packet.
#pragma once

#include "packets.cl"

#define EACH(i, count) UNROLL for (int i = 0; i < (count); ++i)

// `PoolScaling` in lib/ops/pool2d.h defines the fields.
typedef struct {
  int zero;
  float factor, offset, low, high;
  uint keeps_codes;
  float divisor, out_offset;
} Scaling;
CHECK_HOST_SIZE(Scaling);

#if IS_FLOAT(TYPE)

#define WORDS WIDTH
typedef float Word;
typedef float Sum;

// What a word of padding is read as, so that it changes no result: 0 for a sum, and -infinity for a maximum.
#define PADDING (AVERAGE ? 0 : TYPE == F32 ? 0xFF800000u : TYPE == BF16 ? 0xFF80FF80u : 0xFC00FC00u)

INLINE Word word_of(Packet packet, int w) { return float_at(packet, TYPE, w); }

INLINE Word merge_words(Word a, Word b) {
#if AVERAGE
  return a + b;
#elif NVIDIA >= 80
  return max_keeping_nan(a, b);
#else
  return a > b || isnan(a) ? a : b;
#endif
}

INLINE Sum lane_of(const Word* words, int lane) { return words[lane]; }

INLINE uint finish_lane(Sum sum, uint taps, float factor, Scaling scaling) {
  return float_to_bits(clamp_keeping_nan(sum * factor, scaling.low, scaling.high), TYPE);
}

#elif IS_BYTE_CODE(TYPE)

// Codes are held as code - lowest code. Each word of a packet gives two Words: bytes 0 and 2, then bytes 1 and 3.
#define WORDS (WIDTH <= 2 ? WIDTH : (WIDTH + 1) / 2)
typedef uint Word;
typedef int Sum;

// Four lowest codes, which change no result. An xor with it also subtracts the lowest code from each byte.
#define PADDING (IS_SIGNED_CODE(TYPE) ? 0x80808080u : 0)

INLINE Word word_of(Packet packet, int w) { return ((packet.word[w / 2] >> (w % 2 * 8)) ^ PADDING) & 0x00FF00FFu; }

INLINE Word merge_words(Word a, Word b) { return AVERAGE ? a + b : max_halves(a, b); }

INLINE Sum lane_of(const Word* words, int lane) {
  return words[lane / 4 * 2 + lane % 2] >> (lane / 2 % 2 * 16) & 0xFFFF;
}

INLINE uint finish_lane(Sum sum, uint taps, float factor, Scaling scaling) {
  const float code = (sum - (int)taps * (scaling.zero - LOWEST_CODE(TYPE))) * factor + scaling.offset;
  return as_uint(fmin(fmax(code, scaling.low), scaling.high) + ROUNDING_BIAS);
}

#else
#error "pool2d takes floats, qasymm8 and qasymm8_signed"
#endif

typedef struct {
  Word words[WORDS];
} Accumulator;

INLINE Packet padding(void) {
  const Packet packet = {{PADDING, PADDING, PADDING, PADDING}};
  return packet;
}

INLINE Accumulator merge(Accumulator a, Accumulator b) {
  EACH(w, WORDS) a.words[w] = merge_words(a.words[w], b.words[w]);
  return a;
}

INLINE Accumulator accumulate_taps(const Packet* taps, int count) {
  Accumulator accumulator;
  EACH(w, WORDS) {
    Word all = word_of(taps[0], w);
    EACH(tap, count - 1) all = merge_words(all, word_of(taps[tap + 1], w));
    accumulator.words[w] = all;
  }
  return accumulator;
}

// `taps` is the number that were summed, without padding, or 1 for a maximum.
INLINE Packet finish_sums(const Sum* sums, uint taps, Scaling scaling) {
  const bool counts_padding = AVERAGE && scaling.divisor > 0;
  const float factor = scaling.factor / (counts_padding ? scaling.divisor : taps);
  if (!IS_FLOAT(TYPE) && counts_padding)
    scaling.offset = scaling.out_offset + (scaling.offset - scaling.out_offset) * (taps / scaling.divisor);
  Packet result = {{0}};
  EACH(lane, WIDTH) put_bits(&result, TYPE, lane, finish_lane(sums[lane], taps, factor, scaling));
  return result;
}

INLINE Packet finish(Accumulator accumulator, uint taps, Scaling scaling) {
#if !IS_FLOAT(TYPE) && !AVERAGE
  // The largest code is the result as it stands, so only the bytes need to be put back in order.
  if (scaling.keeps_codes) {
    Packet result = padding();
    EACH(w, WORDS) result.word[w / 2] ^= accumulator.words[w] << (w % 2 * 8);
    return result;
  }
#endif
  Sum sums[WIDTH];
  EACH(lane, WIDTH) sums[lane] = lane_of(accumulator.words, lane);
  return finish_sums(sums, AVERAGE ? taps : 1, scaling);
}
