// Wide loads and stores, which a kernel needs to reach a GPU's memory bandwidth.
//
// A packet is `width` consecutive elements that move in one access: 16 bytes where possible, else 8, 4, 2 or 1. A lane
// is an element's position in its packet. `type` and `width` must be compile-time constants.
//
// A tensor may start at any element, and on NVIDIA vload16 of bytes runs at a seventh of the speed of an aligned uint4
// load. So these helpers test the address, and fall back to single elements if it is not aligned.
#pragma once

#include "common.cl"

typedef struct {
  uint word[4];
} Packet;

INLINE Packet packet_of(uint4 words) {
  const Packet packet = {{words.x, words.y, words.z, words.w}};
  return packet;
}

INLINE uint4 words_of(Packet packet) { return (uint4)(packet.word[0], packet.word[1], packet.word[2], packet.word[3]); }

// The packet at element `index`. It must lie wholly inside the tensor, and `is_aligned` must hold. So too for stores.
INLINE Packet load_aligned(Input data, int type, int width, uint index) {
  const Input at = data + (size_t)index * SIZE_OF(type);
  const int bytes = width * SIZE_OF(type);
  uint4 words = 0;
  if (bytes == 16) words = *(global const uint4*)at;
  if (bytes == 8) words.xy = *(global const uint2*)at;
  if (bytes == 4) words.x = *(global const uint*)at;
  if (bytes == 2) words.x = *(global const ushort*)at;
  if (bytes == 1) words.x = *at;
  return packet_of(words);
}

INLINE void store_aligned(Output data, int type, int width, uint index, Packet packet) {
  const Output at = data + (size_t)index * SIZE_OF(type);
  const int bytes = width * SIZE_OF(type);
  if (bytes == 16) *(global uint4*)at = words_of(packet);
  if (bytes == 8) *(global uint2*)at = (uint2)(packet.word[0], packet.word[1]);
  if (bytes == 4) *(global uint*)at = packet.word[0];
  if (bytes == 2) *(global ushort*)at = (ushort)packet.word[0];
  if (bytes == 1) *at = (uchar)packet.word[0];
}

// Whether the address of element `index` is a multiple of the packet's size.
INLINE bool is_aligned(Input data, int type, int width, uint index) {
  return width == 1 || ((uint)(size_t)data + index * SIZE_OF(type)) % (width * SIZE_OF(type)) == 0;
}

// The packet at `index`, at any alignment. Elements outside [begin, end) are not read, and are 0.
INLINE Packet load_packet(Input data, int type, int width, uint index, uint begin, uint end) {
  if (index >= begin && index + width <= end && is_aligned(data, type, width, index)) {
    return load_aligned(data, type, width, index);
  }
  // Two scalars, because indexing an array by a variable would move it out of the registers.
  ulong low = 0;
  ulong high = 0;
  NO_UNROLL for (uint i = max(index, begin); i < min(index + width, end); ++i) {
    const uint bit = (i - index) * SIZE_OF(type) * 8;
    const ulong placed = (ulong)load_bits(data, type, i) << (bit % 64);
    low |= bit < 64 ? placed : 0;
    high |= bit < 64 ? 0 : placed;
  }
  const Packet packet = {{(uint)low, (uint)(low >> 32), (uint)high, (uint)(high >> 32)}};
  return packet;
}

// Elements outside [begin, end) are not written.
INLINE void store_packet(Output data, int type, int width, uint index, uint begin, uint end, Packet packet) {
  if (index >= begin && index + width <= end && is_aligned(data, type, width, index)) {
    store_aligned(data, type, width, index, packet);
    return;
  }
  const ulong low = upsample(packet.word[1], packet.word[0]);
  const ulong high = upsample(packet.word[3], packet.word[2]);
  NO_UNROLL for (uint i = max(index, begin); i < min(index + width, end); ++i) {
    const uint bit = (i - index) * SIZE_OF(type) * 8;
    store_bits(data, type, i, (uint)((bit < 64 ? low : high) >> (bit % 64)));
  }
}

// Access to single lanes. `lane` must be a constant once loops are unrolled, or the packet spills to memory.

INLINE uint bits_at(Packet packet, int type, int lane) {
  const int byte = lane * SIZE_OF(type);
  const uint word = packet.word[byte / 4];
  return SIZE_OF(type) == 4 ? word : (word >> (byte % 4 * 8)) & (SIZE_OF(type) == 1 ? 0xFFu : 0xFFFFu);
}

INLINE int int_at(Packet packet, int type, int lane) { return bits_to_int(bits_at(packet, type, lane), type); }

// The float 2^23 + (code - lowest code), exactly. It takes bit operations only, and no conversion.
INLINE float biased_code_at(Packet packet, int type, int lane) {
#if NVIDIA
  if (IS_BYTE_CODE(type)) {  // One byte permutation replaces a shift, a mask and an or.
    uint bits;
    const uint word = packet.word[lane / 4] ^ (IS_SIGNED_CODE(type) ? 0x80808080u : 0);
    // The selector takes the lane's byte, under the top three bytes of the float 2^23.
    asm("prmt.b32 %0, %1, 0x4B000000, %2;" : "=r"(bits) : "r"(word), "r"(0x7440 + lane % 4));
    return as_float(bits);
  }
#endif
  return as_float(bits_at(packet, type, lane) ^ (BITS_OF_2_POW_23 - LOWEST_CODE(type)));
}

// As bits_to_float.
INLINE float float_at(Packet packet, int type, int lane) {
  if (IS_BYTE_CODE(type)) return biased_code_at(packet, type, lane) - (0x1p23f - LOWEST_CODE(type));
  return bits_to_float(bits_at(packet, type, lane), type);
}

// Replaces one lane. Bits above the element's are ignored.
INLINE void put_bits(Packet* packet, int type, int lane, uint bits) {
  const int byte = lane * SIZE_OF(type) % 4;
  uint* word = &packet->word[lane * SIZE_OF(type) / 4];
  if (SIZE_OF(type) == 4) {
    *word = bits;
    return;
  }
#if NVIDIA
  // Each hex digit of the selector picks a byte: 0 to 3 from the old word, and 4 and 5 from `bits`.
  const uint kept = 0x3210 & ~((SIZE_OF(type) == 1 ? 0xF : 0xFF) << (4 * byte));
  asm("prmt.b32 %0, %0, %1, %2;"
      : "+r"(*word)
      : "r"(bits), "r"(kept | (SIZE_OF(type) == 1 ? 0x4 : 0x54) << (4 * byte)));
#else
  *word = bitselect(*word, bits << (8 * byte), (SIZE_OF(type) == 1 ? 0xFFu : 0xFFFFu) << (8 * byte));
#endif
}

INLINE void put_int(Packet* packet, int type, int lane, int value) {
  put_bits(packet, type, lane, int_to_bits(value, type));
}

INLINE void put_float(Packet* packet, int type, int lane, float value) {
  put_bits(packet, type, lane, float_to_bits(value, type));
}

// A mask of the lanes of the packet at `index` that lie in [begin, end). The packet must not end before `begin`.
INLINE uint lanes_within(int width, uint index, uint begin, uint end) {
  return (1u << min(sub_sat(end, index), (uint)width)) - (1u << sub_sat(begin, index));
}

// A packet that lies wholly inside the tensor, at any alignment. Unlike load_packet it has no branch, so it suits a
// kernel whose packets are seldom aligned.
INLINE Packet load_unaligned(Input data, int type, int width, uint index) {
  const Input at = data + (size_t)index * SIZE_OF(type);
  Packet packet = {{0}};
#if NVIDIA >= 35
  // Reads the aligned words that hold the packet, and shifts them into place. Each has a byte of the tensor in it, so
  // none can fault.
  if (SIZE_OF(type) < 4 && width * SIZE_OF(type) >= 4) {
    const int count = width * SIZE_OF(type) / 4;
    const uint skew = (uint)(size_t)at % 4;
    global const uint* words = (global const uint*)(at - skew);
    UNROLL for (int i = 0; i < count; ++i) {
      const uint next = i + 1 < count || skew > 0 ? words[i + 1] : 0;
      asm("shf.r.wrap.b32 %0, %1, %2, %3;" : "=r"(packet.word[i]) : "r"(words[i]), "r"(next), "r"(8 * skew));
    }
    return packet;
  }
#endif
  UNROLL for (int lane = 0; lane < width; ++lane) put_bits(&packet, type, lane, load_bits(at, type, lane));
  return packet;
}
