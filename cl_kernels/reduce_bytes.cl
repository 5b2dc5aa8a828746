// Sums and peaks of 8-bit codes in integer arithmetic. Part of reduce_groups.cl.
//
// Converting each code to a float would make the kernels compute-bound. So a packet's codes are reduced as unsigned
// bytes, and only the result becomes an Accumulator. Sums add two bytes at a time, in the 16-bit halves of a word.
// Peaks compare keys, which hold a byte above its position, so that one integer maximum finds both.
#pragma once

#include "reduce_forms.cl"

#define USES_BYTES (QUANTIZED && WIDTH >= 4 && (FORM == SUM || FINDS_PEAK))
#define SUMS_BYTES (USES_BYTES && FORM == SUM)

// Maps four codes to 0..255: code - lowest code, or for a minimum, highest code - code.
INLINE uint unsigned_bytes(uint word, ReduceTask t) {
  return word ^ (IS_SIGNED_CODE(TYPE) ? 0x80808080u : 0) ^ (FINDS_PEAK && t.sign < 0 ? ~0u : 0);
}

// Bytes 0 and 2 of a word, or 1 and 3 if `odd`, as 16-bit halves. Up to 257 pairs can be added without a carry.
INLINE uint byte_pair(uint word, int odd, ReduceTask t) { return unsigned_bytes(word, t) >> (8 * odd) & 0x00FF00FF; }

// A lane's byte in the top 8 bits. For INDEX, the low bits hold 15 - order, for an `order` of 0 to 15, so that the
// earliest of equal bytes has the largest key.
INLINE uint byte_key(Packet packet, int lane, int order, ReduceTask t) {
  const uint shifted = unsigned_bytes(packet.word[lane / 4], t) << (24 - 8 * (lane % 4));
  return FORM == INDEX ? (shifted & 0xFF000000) | (15 - order) : shifted;
}

INLINE uint key_order(uint key) { return 15 - (key & 15); }

// Undoes unsigned_bytes, and subtracts the input's offset. `total` is the sum of `count` bytes, or their peak with a
// count of 1. It must be below 2^16.
INLINE Accumulator accumulator_of_bytes(uint total, int count, uint position, ReduceTask t) {
  // The signed value that the byte 0 stands for.
  const float base = FINDS_PEAK && t.sign < 0 ? -HIGHEST_CODE(TYPE) : LOWEST_CODE(TYPE);
  const Accumulator acc = {bits_to_float(total, QASYMM16) + count * (base - t.zero), FORM == INDEX ? position : 0};
  return acc;
}
