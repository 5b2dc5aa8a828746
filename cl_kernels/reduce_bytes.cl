// Sums and peaks of 8-bit codes in integer arithmetic. Part of reduce_groups.cl.
//
// Converting each code to a float would make the kernels compute-bound. So a packet's codes are reduced as unsigned
// bytes, and only the result becomes an Accumulator. Sums add two bytes at a time, in the 16-bit halves of a word.
// Peaks compare keys, which hold a byte above its position, so that one integer maximum finds both, and again
// two at a time.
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

// The sum of a packet's unsigned bytes.
INLINE uint sum_of_bytes(Packet packet, ReduceTask t) {
  uint sum = 0;
#if NVIDIA >= 61
  UNROLL for (int i = 0; i < WIDTH / 4; ++i) {
    asm("dp4a.u32.u32 %0, %1, 0x01010101, %0;" : "+r"(sum) : "r"(unsigned_bytes(packet.word[i], t)));
  }
  return sum;
#else
  UNROLL for (int i = 0; i < WIDTH / 2; ++i) sum += byte_pair(packet.word[i / 2], i % 2, t);
  return (sum + (sum << 16)) >> 16;  // The high half of this is the total of both halves.
#endif
}

// Replaces the lanes outside the mask `lanes` with the code whose unsigned byte is 0.
INLINE Packet keep_bytes(Packet packet, uint lanes, ReduceTask t) {
  UNROLL for (int i = 0; i < WIDTH / 4; ++i) {
    // The first product moves four bits to the low ends of four bytes, and the second fills those bytes.
    const uint kept = ((lanes >> 4 * i & 15) * 0x00204081u & 0x01010101u) * 255;
    packet.word[i] = bitselect(unsigned_bytes(0, t), packet.word[i], kept);
  }
  return packet;
}

// The keys of bytes 0 and 2 of a word, or 1 and 3 if `odd`, as 16-bit halves. A key's high byte is the unsigned byte.
// For INDEX its low byte is 255 - order, so that the earliest of equal bytes has the largest key. `orders` has the
// order for each half.
INLINE uint key_pair(uint word, int odd, uint orders, ReduceTask t) {
  const uint shifted = unsigned_bytes(word, t) << (odd ? 0 : 8);
  return FORM == INDEX ? bitselect(~orders, shifted, 0xFF00FF00u) : shifted;
}

INLINE uint key_order(uint key) { return ~key & 255; }

// Undoes unsigned_bytes, and subtracts the input's offset. `total` is the sum of `count` bytes, or their peak with a
// count of 1. It must be below 2^16.
INLINE Accumulator accumulator_of_bytes(uint total, int count, uint position, ReduceTask t) {
  // The signed value that the byte 0 stands for.
  const float base = FINDS_PEAK && t.sign < 0 ? -HIGHEST_CODE(TYPE) : LOWEST_CODE(TYPE);
  const Accumulator acc = {bits_to_float(total, QASYMM16) + count * (base - t.zero), FORM == INDEX ? position : 0};
  return acc;
}
