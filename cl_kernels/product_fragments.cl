// The product of one slice, for product_tiled.cl. It has a version for NVIDIA's tensor cores, and a portable one with
// the same data layout.
//
//   slice     64 bytes of the depth: four packets of four words
//   warp      32 consecutive work-items, on any device. It multiplies FRAGMENTS fragments by 32 columns.
//   fragment  8 rows, as one tensor-core instruction takes them
//
// Warp lane 4 g + t accumulates columns 4 g to 4 g + 3, for rows 2 t and 2 t + 1 of each fragment.
//
// In local memory, a slice of the inputs is [row, packet]. A warp's slice of the weights is in the order that a tensor
// core takes: [pair of columns, pair of words, g, packet], where each entry is a uint4 with the first word of both
// columns, and then the second word of both.
#pragma once

#include "product.cl"

#define TENSOR_CORES (NVIDIA >= 80 && TYPE != F32)

#if TENSOR_CORES

// Word for word, these instructions all lay out their operands alike.
#if TYPE == QASYMM8
#define MMA "mma.sync.aligned.m16n8k32.row.col.s32.s8.u8.s32"
#elif TYPE == QASYMM8_SIGNED
#define MMA "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32"
#elif TYPE == F16
#define MMA "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
#else
#define MMA "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"
#endif

#if QUANTIZED
#define SUM_REGISTER "+r"
#else
#define SUM_REGISTER "+f"
#endif

// One mma instruction, over half a slice. `sums` is two columns of this warp lane's first row, then of its second. The
// weights are the instruction's first matrix and the inputs its second, so its result is transposed.
INLINE Sum4 tensor_core_product(Sum4 sums, uint4 weights, uint2 inputs) {
  Sum a = sums.x, b = sums.y, c = sums.z, d = sums.w;
  asm volatile(MMA " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : SUM_REGISTER(a), SUM_REGISTER(c), SUM_REGISTER(b), SUM_REGISTER(d)
               : "r"(weights.x), "r"(weights.y), "r"(weights.z), "r"(weights.w), "r"(inputs.x), "r"(inputs.y));
  return (Sum4)(a, b, c, d);
}

// Warp lane 4 g + t gives packet t of the fragment's row g.
INLINE void add_fragment(Sum4 sums[2], uint4 x, const uint4* weights) {
  Sum4 left = tensor_core_product((Sum4)(sums[0].xy, sums[1].xy), weights[0], x.xy);
  Sum4 right = tensor_core_product((Sum4)(sums[0].zw, sums[1].zw), weights[2], x.xy);
  left = tensor_core_product(left, weights[1], x.zw);
  right = tensor_core_product(right, weights[3], x.zw);
  sums[0] = (Sum4)(left.xy, right.xy);
  sums[1] = (Sum4)(left.zw, right.zw);
}

INLINE void add_fragments(Sum4* sums, local const uint4* inputs, const uint4* weights) {
  UNROLL for (int f = 0; f < FRAGMENTS; ++f) add_fragment(sums + 2 * f, inputs[32 * f], weights);
}

// Adds the product of one slice to `sums`, which has an entry for each of this warp lane's rows.
INLINE void add_slice(Sum4* sums, local const uint4* inputs, local const uint4* weights, uint warp_lane,
                      int weight_zero) {
  uint4 w[4];
  UNROLL for (int i = 0; i < 4; ++i) w[i] = weights[32 * i + warp_lane];
  add_fragments(sums, inputs + warp_lane, w);
  // The weights' offset is subtracted by one more product, with every weight equal to -weight_zero. An offset that does
  // not fit in an int8 takes several.
  while (QUANTIZED && weight_zero != 0) {
    const int part = clamp(-weight_zero, -128, 127);
    UNROLL for (int i = 0; i < 4; ++i) w[i] = (uint)(part & 0xFF) * 0x01010101u;
    add_fragments(sums, inputs + warp_lane, w);
    weight_zero += part;
  }
}

#else

// Unrolling overlaps a step's loads with the arithmetic of the step before. Other compilers take too long to build it.
#if NVIDIA
#define UNROLL_STEPS UNROLL
#else
#define UNROLL_STEPS NO_UNROLL
#endif

// Takes one word from each of four columns, and gives weight number `element` of each, less its offset.
INLINE Sum4 weights_at(uint4 words, int element, int weight_zero) {
#if QUANTIZED
  return as_uint4((as_int4(words << (24 - 8 * element)) >> 24) - weight_zero);
#else
  if (TYPE == F32) return as_float4(words);
  words >>= (uint4)(16 * element);
  return (float4)(bits_to_float(words.x, TYPE), bits_to_float(words.y, TYPE), bits_to_float(words.z, TYPE),
                  bits_to_float(words.w, TYPE));
#endif
}

// As above, in eight steps of two words each.
INLINE void add_slice(Sum4* sums, local const uint4* inputs, local const uint4* weights, uint warp_lane,
                      int weight_zero) {
  const uint t = warp_lane % 4;
  UNROLL_STEPS for (uint step = 0; step < 8; ++step) {
    // The four values of t start at different packets, which avoids bank conflicts in local memory.
    const uint packet = (step / 2 + t) % 4;
    local const uint4* pairs = weights + step % 2 * 32 + warp_lane - t + packet;
    const uint4 words[2] = {(uint4)(pairs[0].xy, pairs[64].xy), (uint4)(pairs[0].zw, pairs[64].zw)};
    UNROLL for (int row = 0; row < 2 * FRAGMENTS; ++row) {
      const uint2 input_words = ((local const uint2*)(inputs + (row / 2 * 8 + 2 * t + row % 2) * 4 + packet))[step % 2];
      const Packet x = {{input_words.x, input_words.y}};
      UNROLL for (int k = 0; k < 2 * ELEMENTS_PER_WORD; ++k) {
        sums[row] += weights_at(words[k / ELEMENTS_PER_WORD], k % ELEMENTS_PER_WORD, weight_zero) * operand_at(x, k);
      }
    }
  }
}

#endif
