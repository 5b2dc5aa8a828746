// The primitives of product_tiled.cl: a copy to local memory, and the product of one slice of the depth.
//
// A slice is 64 bytes, as four quads of four words. A team of 32 items multiplies FRAGMENTS * 8 rows by 32 columns.
// Item 4 g + t of the team owns columns 4 g to 4 g + 3, and rows 2 t and 2 t + 1 of each fragment.
// The inputs are [row, quad]. The weights are [pair of columns, pair of words, g, quad], where each entry has the
// first word of its two columns, then the second: the order in which a tensor core takes them.
#pragma once

#include "product.cl"

#if NVIDIA >= 80

INLINE void begin_copy(local uint4* to, global const uint4* from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" : : "r"((uint)(size_t)to), "l"(from) : "memory");
}

INLINE void begin_word_copy(local uint* to, global const uint* from) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" : : "r"((uint)(size_t)to), "l"(from) : "memory");
}

INLINE void end_batch_of_copies(void) { asm volatile("cp.async.commit_group;" : : : "memory"); }

// Until only the latest STAGES - 2 batches are under way.
INLINE void await_copies(void) { asm volatile("cp.async.wait_group %0;" : : "n"(STAGES - 2) : "memory"); }

#else

INLINE void begin_copy(local uint4* to, global const uint4* from) { *to = *from; }
INLINE void begin_word_copy(local uint* to, global const uint* from) { *to = *from; }
INLINE void end_batch_of_copies(void) {}
INLINE void await_copies(void) {}

#endif

#if NVIDIA >= 80 && QUANTIZED

#if TYPE == QASYMM8
#define MMA "mma.sync.aligned.m16n8k32.row.col.s32.s8.u8.s32"
#else
#define MMA "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32"
#endif

// Two columns of this item's two rows, over half a slice.
INLINE uint4 tensor_product(uint4 sums, uint4 weights, uint2 inputs) {
  uint a = sums.x, b = sums.y, c = sums.z, d = sums.w;
  asm volatile(MMA " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+r"(a), "+r"(c), "+r"(b), "+r"(d)
               : "r"(weights.x), "r"(weights.y), "r"(weights.z), "r"(weights.w), "r"(inputs.x), "r"(inputs.y));
  return (uint4)(a, b, c, d);
}

INLINE void add_fragments(uint4* sums, local const uint4* inputs, const uint4* weights) {
  UNROLL for (int f = 0; f < FRAGMENTS; ++f) {
    const uint4 x = inputs[32 * f];
    uint4 left = tensor_product((uint4)(sums[2 * f].xy, sums[2 * f + 1].xy), weights[0], x.xy);
    uint4 right = tensor_product((uint4)(sums[2 * f].zw, sums[2 * f + 1].zw), weights[2], x.xy);
    left = tensor_product(left, weights[1], x.zw);
    right = tensor_product(right, weights[3], x.zw);
    sums[2 * f] = (uint4)(left.xy, right.xy);
    sums[2 * f + 1] = (uint4)(left.zw, right.zw);
  }
}

INLINE void add_slice(uint4* sums, local const uint4* inputs, local const uint4* weights, uint member, int zero) {
  uint4 w[4];
  UNROLL for (int i = 0; i < 4; ++i) w[i] = weights[32 * i + member];
  add_fragments(sums, inputs + member, w);
  // The weights' offset is one more product, with equal weights; or several, if it is beyond a byte.
  while (zero != 0) {
    const int part = clamp(-zero, -128, 127);
    UNROLL for (int i = 0; i < 4; ++i) w[i] = (uint)(part & 0xFF) * 0x01010101u;
    add_fragments(sums, inputs + member, w);
    zero += part;
  }
}

#else

// Unrolled, a step's loads overlap the arithmetic of the one before. Other compilers take too long over it.
#if NVIDIA
#define UNROLL_STEPS UNROLL
#else
#define UNROLL_STEPS _Pragma("unroll 1")
#endif

// One term of each of four columns.
INLINE Sum4 weights_at(uint4 words, int term, int zero) {
#if QUANTIZED
  return as_uint4((as_int4(words << (24 - 8 * term)) >> 24) - zero);
#else
  return as_float4(words);
#endif
}

INLINE void add_slice(Sum4* sums, local const uint4* inputs, local const uint4* weights, uint member, int zero) {
  const uint t = member % 4;
  UNROLL_STEPS for (uint step = 0; step < 8; ++step) {
    // Each item starts at a quad of its own, so that no two meet in a bank.
    const uint quad = (step / 2 + t) % 4;
    local const uint4* pairs = weights + step % 2 * 32 + member - t + quad;
    const uint4 words[2] = {(uint4)(pairs[0].xy, pairs[64].xy), (uint4)(pairs[0].zw, pairs[64].zw)};
    UNROLL for (int row = 0; row < 2 * FRAGMENTS; ++row) {
      const uint2 two = ((local const uint2*)(inputs + (row / 2 * 8 + 2 * t + row % 2) * 4 + quad))[step % 2];
      const Packet x = {{two.x, two.y}};
      UNROLL for (int k = 0; k < 2 * TERMS_IN_A_WORD; ++k) {
        sums[row] += weights_at(words[k / TERMS_IN_A_WORD], k % TERMS_IN_A_WORD, zero) * term_at(x, k);
      }
    }
  }
}

#endif
