// Unpacks each format of weights in registers, a slice of 32 weights at a time.
//
// A block is seen as 32-bit words and perhaps one short field, as lib/ops/weight_blocks.h describes. The words are read
// four at a time, as packets; q5_0 has one word before them. A format without blocks of its own has a slice in each.
//
// Build options:
//   FORMAT                         the weights' type
//   SLICES, WORDS, SHORT_BYTES     of a block
//   FIRST_WORD_BYTE, SHORT_BYTE    where they start in a stored block
//   RUN                            the weights that share a scale: 16 or 32
//   PANEL                          0 to read blocks as they are stored. Otherwise the columns of a panel, whose block
//                                  is [packet][column], then [column] of the leading word and of the short field.
//   KEEP_NIBBLES                   if defined, the codes of mxfp4 are its 4-bit floats as they are
#pragma once

#include "packets.cl"

#define LEADING_WORDS (WORDS % 4)
#define HAS_MINIMUM (FORMAT == Q4_K || FORMAT == Q5_K)
#define HAS_FULL_BYTES (FORMAT == Q8_0 || FORMAT == QASYMM8_SIGNED)
#define PANEL_BLOCK_BYTES (PANEL * (4 * WORDS + (SHORT_BYTES > 0 ? 2 : 0)))
#define IN_EACH_BYTE(bits) ((bits) * 0x01010101u)

typedef struct {
  Input start;
  uint column;
  // For uint4 and int8, whose scales are inputs of their own: the scale and the offset of each half of the slice.
  float2 groups[2];
} Block;

#if PANEL
INLINE uint4 packet_in(Block block, uint packet) {
  global const uint4* at = (global const uint4*)block.start + block.column + packet * PANEL;
#if NVIDIA >= 70 && SLICES == 1
  // Nothing reads it again, so it leaves the L1 cache to the activations.
  uint a, b, c, d;
  asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
               : "l"(at));
  return (uint4)(a, b, c, d);
#else
  return *at;
#endif
}
INLINE uint leading_word(Block block) { return ((global const uint*)block.start + block.column)[(WORDS - 1) * PANEL]; }
INLINE ushort short_field(Block block) { return ((global const ushort*)block.start + block.column)[2 * WORDS * PANEL]; }
#else
INLINE uint4 packet_in(Block block, uint packet) {
  return words_of(load_unaligned(block.start + FIRST_WORD_BYTE + 4 * LEADING_WORDS, QASYMM8, 16, 16 * packet));
}
INLINE uint leading_word(Block block) { return as_uint(vload4(0, block.start + FIRST_WORD_BYTE)); }
INLINE ushort short_field(Block block) {
  return SHORT_BYTES == 1 ? block.start[SHORT_BYTE] : *(global const ushort*)(block.start + SHORT_BYTE);
}
#endif

// A slice of a larger block needs a packet of scales, two of low bits, and but for q4_k two of high bits.
#define PACKETS_READ (SLICES == 1 ? WORDS / 4 : FORMAT == Q4_K ? 3 : 5)

// What one slice needs of its block. Fetching it does not wait for memory; decoding it does.
typedef struct {
  uint4 packets[PACKETS_READ];
  uint leading_word;
  ushort short_field;
  float2 groups[2];
} StoredSlice;

// `within` is the slice's place in its block.
INLINE uint packet_read(int i, uint within) {
  if (SLICES == 1) return i;
  if (i == 0) return FORMAT == Q6_K ? 12 : 0;
  if (i < 3)
    return i - 1 + (FORMAT == Q6_K ? within / 4 * 4 + within % 2 * 2 : within / 2 * 2 + (FORMAT == Q5_K ? 3 : 1));
  return i - 3 + (FORMAT == Q6_K ? 8 + within / 4 * 2 : 1);
}

INLINE StoredSlice fetch(Block block, uint within) {
  StoredSlice stored;
  UNROLL for (int i = 0; i < PACKETS_READ; ++i) stored.packets[i] = packet_in(block, packet_read(i, within));
  stored.leading_word = LEADING_WORDS > 0 ? leading_word(block) : 0;
  stored.short_field = SHORT_BYTES > 0 ? short_field(block) : 0;
  UNROLL for (int i = 0; i < 2; ++i) stored.groups[i] = block.groups[i];
  return stored;
}

#if IS_FLOAT(FORMAT)

typedef struct {
  Packet packets[WORDS / 4];
} Slice;

INLINE Slice decode(StoredSlice stored, uint within) {
  Slice slice;
  UNROLL for (int p = 0; p < WORDS / 4; ++p) slice.packets[p] = packet_of(stored.packets[p]);
  return slice;
}

INLINE float weight_in(const Slice* slice, int k) {
  return float_at(slice->packets[k / (16 / SIZE_OF(FORMAT))], FORMAT, k % (16 / SIZE_OF(FORMAT)));
}

#else

// A weight is (code - offset) * scale, or with a minimum, code * scale - offset.
typedef struct {
  Packet codes[2];     // A byte for each weight of each half: any int8, or else 0 to 63.
  float2 scalings[2];  // The scale and the offset of each half.
} Slice;

INLINE Slice slice_of(uint4 low, uint4 high, float2 first, float2 second) {
  const Slice slice = {{packet_of(low), packet_of(high)}, {first, second}};
  return slice;
}

// The same bits of each byte.
INLINE uint4 field_of_bytes(uint4 words, uint shift, uint mask) { return (words >> (uint4)shift) & IN_EACH_BYTE(mask); }

// Puts each of 16 bits into bit 4 of a byte. The product spreads four of them over a word.
INLINE uint4 fifth_bits(uint bits) {
  return ((((uint4)bits >> (uint4)(0, 4, 8, 12)) & 15u) * 0x02040810u) & IN_EACH_BYTE(16);
}

// Twice the value of each 4-bit float, plus 12. Magnitudes up to 4 are their own double; 5, 6 and 7 give 6, 8 and 12.
INLINE uint4 mxfp4_codes(uint4 nibbles) {
  const uint4 magnitude = nibbles & IN_EACH_BYTE(7);
  const uint4 doubled = magnitude + (magnitude & (field_of_bytes(magnitude, 2, 1) * 3u)) +
                        2u * field_of_bytes(magnitude + IN_EACH_BYTE(1), 3, 1);
  return IN_EACH_BYTE(12) + doubled - 2u * (doubled & (field_of_bytes(nibbles, 3, 1) * 15u));
}

#if NVIDIA
// The same by table, for the four low nibbles of a word.
INLINE uint mxfp4_bytes(uint nibbles) {
  const uint positive = pick_bytes(0x0F0E0D0C, 0x18141210, nibbles & 0x7777);
  const uint negative = pick_bytes(0x090A0B0C, 0x00040608, nibbles & 0x7777);
  return pick_bytes(positive, negative, 0x3210 | (nibbles >> 1 & 0x4444));
}

INLINE Slice mxfp4_slice(Packet stored, float2 scaling) {
  Slice slice = slice_of(0, 0, scaling, scaling);
  UNROLL for (int i = 0; i < 8; ++i) slice.codes[i / 4].word[i % 4] =
      pick_bytes(mxfp4_bytes(stored.word[i % 4]), mxfp4_bytes(stored.word[i % 4] >> 16), i < 4 ? 0x6420 : 0x7531);
  return slice;
}
#endif

// One of the 6-bit scales or minimums of q4_k and q5_k. `own` has it for the first four slices. For the others it has
// the two high bits, and `low_bits` has the rest.
INLINE float six_bits(uint own, uint low_bits, uint within) {
  const uint byte = own >> (within % 4 * 8);
  return within < 4 ? byte & 63 : (low_bits >> (within % 4 * 8) & 15) | (byte >> 2 & 48);
}

INLINE Slice decode(StoredSlice stored, uint within) {
#if FORMAT == QASYMM8_SIGNED
  return slice_of(stored.packets[0], stored.packets[1], stored.groups[0], stored.groups[1]);
#elif FORMAT == Q8_0
  const float2 scaling = (float2)(half_to_float(stored.short_field), 0);
  return slice_of(stored.packets[0], stored.packets[1], scaling, scaling);
#elif HAS_MINIMUM
  const uint4 head = stored.packets[0];
  const float2 scaling = (float2)(half_to_float((ushort)head.x) * six_bits(head.y, head.w, within),
                                  half_to_float((ushort)(head.x >> 16)) * six_bits(head.z, head.w >> 4, within));
  uint4 codes[2];
  UNROLL for (int i = 0; i < 2; ++i) {
    codes[i] = field_of_bytes(stored.packets[1 + i], within % 2 * 4, 15);
#if FORMAT == Q5_K
    codes[i] |= field_of_bytes(stored.packets[3 + i], within, 1) * 16u;
#endif
  }
  return slice_of(codes[0], codes[1], scaling, scaling);
#elif FORMAT == Q6_K
  const uint4 all_scales = stored.packets[0];
  const uint2 half_of_them = within < 4 ? all_scales.xy : all_scales.zw;
  const uint scales = (within % 4 < 2 ? half_of_them.x : half_of_them.y) >> (within % 2 * 16);
  uint4 codes[2];
  float2 scalings[2];
  UNROLL for (int i = 0; i < 2; ++i) {
    const uint4 low = field_of_bytes(stored.packets[1 + i], within % 4 / 2 * 4, 15);
    codes[i] = low | field_of_bytes(stored.packets[3 + i], within % 4 * 2, 3) * 16u;
    scalings[i] = (float2)(half_to_float(stored.short_field) * as_char((uchar)(scales >> (8 * i))), 32);
  }
  return slice_of(codes[0], codes[1], scalings[0], scalings[1]);
#else
  // The first 16 codes are the low halves of a packet's bytes, and the rest their high halves.
  const uint4 low = field_of_bytes(stored.packets[0], 0, 15);
  const uint4 high = field_of_bytes(stored.packets[0], 4, 15);
#if FORMAT == UINT4
  return slice_of(low, high, stored.groups[0], stored.groups[1]);
#elif FORMAT == Q4_0
  const float2 scaling = (float2)(half_to_float(stored.short_field), 8);
  return slice_of(low, high, scaling, scaling);
#elif FORMAT == Q5_0
  const float2 scaling = (float2)(half_to_float(stored.short_field), 16);
  return slice_of(low | fifth_bits(stored.leading_word), high | fifth_bits(stored.leading_word >> 16), scaling,
                  scaling);
#elif FORMAT == MXFP4
  // The byte is a float's exponent, but for 0, whose 2^-127 is subnormal.
  const float2 scaling = (float2)(as_float(max((uint)stored.short_field << 23, 1u << 22)) * 0.5f, 12);
#ifdef KEEP_NIBBLES
  return slice_of(low, high, scaling, scaling);
#elif NVIDIA
  return mxfp4_slice(packet_of(stored.packets[0]), scaling);
#else
  return slice_of(mxfp4_codes(low), mxfp4_codes(high), scaling, scaling);
#endif
#else
#error "weight_formats.cl cannot unpack this FORMAT"
#endif
#endif
}

// `k` must be a constant once loops are unrolled.
INLINE float weight_in(const Slice* slice, int k) {
  const float2 scaling = slice->scalings[k / 16];
  const int type = HAS_FULL_BYTES ? QASYMM8_SIGNED : QASYMM8;
  if (HAS_MINIMUM) return float_at(slice->codes[k / 16], type, k % 16) * scaling.x - scaling.y;
  // One subtraction removes both the conversion's bias and a format's own offset. An offset from a tensor may be too
  // large for that to be exact.
  if (FORMAT == UINT4) return (float_at(slice->codes[k / 16], type, k % 16) - scaling.y) * scaling.x;
  return (biased_code_at(slice->codes[k / 16], type, k % 16) - (0x1p23f - LOWEST_CODE(type) + scaling.y)) * scaling.x;
}

#endif

INLINE Slice unpack(Block block, uint within) { return decode(fetch(block, within), within); }
