// Reads a matmul's float activations, and quantizes them. scaled_layer.cl defines the terms.
#pragma once

#include "scaled_layer.cl"

INLINE float activation_at(Input x, ScaledLayer layer, uint row, uint k) {
  return k < layer.depth ? load_any_float(x, layer.input_type, row * layer.depth + k) : 0;
}

// Adds the products of four int8 by four.
INLINE int add_byte_products(int sum, uint a, uint b) {
#if NVIDIA >= 61
  asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
#else
  const int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
  return sum + products.x + products.y + products.z + products.w;
#endif
}

// `type` must be a compile-time constant.
INLINE void load_whole_slice(float* values, Input x, int type, uint index) {
  const int width = 16 / SIZE_OF(type);
  UNROLL for (int first = 0; first < 32; first += width) {
    const Packet packet = load_aligned(x, type, width, index + first);
    UNROLL for (int lane = 0; lane < width; ++lane) values[first + lane] = float_at(packet, type, lane);
  }
}

// `block_slices` neighbouring slices share a step.
INLINE QuantizedSlice quantized_slice(Input x, ScaledLayer layer, uint row, uint slice, uint block_slices) {
  float values[32];
  const uint index = row * layer.depth + 32 * slice;
  if (layer.depth % 32 != 0 || !is_aligned(x, F32, 4, 0)) {
    UNROLL for (int k = 0; k < 32; ++k) values[k] = activation_at(x, layer, row, 32 * slice + k);
  } else if (layer.input_type == F32) {
    load_whole_slice(values, x, F32, index);
  } else if (layer.input_type == F16) {
    load_whole_slice(values, x, F16, index);
  } else {
    load_whole_slice(values, x, BF16, index);
  }
  float largest = 0;
  UNROLL for (int k = 0; k < 32; ++k) largest = fmax(largest, fabs(values[k]));
  const uint block_start = 32 * (slice - slice % block_slices);
  NO_UNROLL for (uint k = 0; block_slices > 1 && k < 32 * block_slices; ++k) largest =
      fmax(largest, fabs(activation_at(x, layer, row, block_start + k)));

  // A division need not be correctly rounded, but a power of two must come out exact: one Newton step sees to that.
  const float estimate = largest * (1.0f / 127);
  const float step = fma(fma(estimate, -127.0f, largest), 1.0f / 127, estimate);
  // The reciprocal of a smaller step could overflow. Such a block is within its bound as zeros.
  const float to_steps = step > 0x1p-100f ? 1 / step : 0;
  Packet codes[2] = {{{0}}, {{0}}};
  int sums[2] = {0, 0};
  UNROLL for (int k = 0; k < 32; ++k)
      put_bits(&codes[k / 16], QASYMM8_SIGNED, k % 16, as_uint(fma(values[k], to_steps, ROUNDING_BIAS)));
  UNROLL for (int i = 0; i < 8; ++i) sums[i / 4] = add_byte_products(sums[i / 4], codes[i / 4].word[i % 4], 0x01010101);
  const QuantizedSlice quantized = {
      {words_of(codes[0]), words_of(codes[1])}, (float2)(sums[0], sums[1]), sums[0] + sums[1], step};
  return quantized;
}
