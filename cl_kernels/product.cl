// What the kernels of matmul and conv2d share: the layer's description, and the step from sums to the output.
// Option: TYPE, the input's. Integer sums are unsigned, since a partial sum may wrap.
#pragma once

#include "output_stage.cl"
#include "packets.cl"

#define QUANTIZED (TYPE != F32)

typedef struct {
  int in, out, taps, stride, dilation, before;
} Side;

typedef struct {
  Side y, x;
  uint images, groups, group_inputs, group_outputs, weight_sets, depth_major;
  int input_zero;
  int weight_flip, weight_zero;  // A weight's byte, xor the flip, is an int8 with this offset.
  int exact_sums, small_sums, single_rounding, out_offset, lowest_code, highest_code;
  float low, high;
} Layer;

// Of one output channel. A sum begins at `start`, and gains `bias` at its end. Floats are held as their bits.
typedef struct {
  int bias, multiplier, shift;
  uint start;
} Stage;

#if QUANTIZED
typedef uint Sum;
typedef uint4 Sum4;
#define AS_SUM4 as_uint4
#define PADDING_WORD(layer) ((uint)((layer).input_zero & 0xFF) * 0x01010101u)
#else
typedef float Sum;
typedef float4 Sum4;
#define AS_SUM4 as_float4
#define PADDING_WORD(layer) 0u
#endif

INLINE bool is_inside(Side side, int position) { return (uint)position < (uint)side.in; }

// A code as it is, or a float.
INLINE Sum term_at(Packet packet, int lane) {
#if QUANTIZED
  return int_at(packet, TYPE, lane);
#else
  return as_float(packet.word[lane]);
#endif
}

// Keeps a NaN.
#define CLAMPED(v, layer) ((v) < (layer).low ? (layer).low : (v) > (layer).high ? (layer).high : (v))

INLINE void store_result(Output y, uint index, Sum sum, Stage stage, Layer layer) {
#if QUANTIZED
  const int biased = add_sat(as_int(sum), stage.bias);
  if (layer.exact_sums) {
    store_bits(y, S32, index, biased);
    return;
  }
  const int scaled = rescale(biased, stage.multiplier, stage.shift, layer.single_rounding);
  store_bits(y, TYPE, index, to_code(scaled, layer.out_offset, layer.lowest_code, layer.highest_code));
#else
  const float biased = sum + as_float(stage.bias);
  store_float(y, F32, index, CLAMPED(biased, layer));
#endif
}

INLINE Sum4 starts_of(global const Stage* stages) {
  return AS_SUM4((uint4)(stages[0].start, stages[1].start, stages[2].start, stages[3].start));
}

// The stages of four neighbouring channels, of which `count` exist.
typedef struct {
  global const Stage* stages;
  uint count;
  int multiplier[4], shift[4];
  bool plain;  // All exist and can be stored at once, no bias is left, and `rescale_small` applies.
} Channels;

INLINE Channels load_channels(global const Stage* stages, uint count, Output y, uint first, Layer layer) {
  Channels channels;
  channels.stages = stages;
  channels.count = min(count, 4u);
  const bool aligned = layer.exact_sums ? is_aligned(y, S32, 4, first) : is_aligned(y, TYPE, 4, first);
  channels.plain = count >= 4 && aligned && layer.groups * layer.group_outputs % 4 == 0;
  UNROLL for (int c = 0; c < 4; ++c) {
    channels.multiplier[c] = stages[c].multiplier;
    channels.shift[c] = stages[c].shift;
    if (QUANTIZED)
      channels.plain &= stages[c].bias == 0 && (layer.exact_sums || (layer.small_sums && stages[c].shift > 0));
  }
  return channels;
}

// `rescale` for v within +-2^30 and a shift of at least 1. Both roundings' halves ride on the one multiplication.
INLINE int rescale_small(int v, int multiplier, int shift, int rounds_twice) {
  const long halves = upsample(1 << (shift - 1), (uint)rounds_twice << 31);
  const int high = (int)(((long)(2 * v) * multiplier + halves) >> 32);
  return (high + (v >> 31) * rounds_twice) >> shift;
}

INLINE void store_plain_results(Output y, uint index, Sum4 sums, const Channels* channels, Layer layer) {
#if QUANTIZED
  if (layer.exact_sums) {
    *(global uint4*)(y + (size_t)index * 4) = sums;
    return;
  }
  const int v[4] = {sums.x, sums.y, sums.z, sums.w};
  Packet codes = {{0}};
  UNROLL for (int c = 0; c < 4; ++c) {
    const int scaled = rescale_small(v[c], channels->multiplier[c], channels->shift[c], 1 - layer.single_rounding);
    put_bits(&codes, TYPE, c, clamp(scaled + layer.out_offset, layer.lowest_code, layer.highest_code));
  }
  store_aligned(y, TYPE, 4, index, codes);
#else
  *(global float4*)(y + (size_t)index * 4) = CLAMPED(sums, layer);
#endif
}

INLINE void store_any_results(Output y, uint index, Sum4 sums, const Channels* channels, Layer layer) {
  _Pragma("unroll 1") for (uint c = 0; c < channels->count; ++c, sums = sums.yzwx) {
    store_result(y, index + c, sums.x, channels->stages[c], layer);
  }
}

INLINE void store_results(Output y, uint index, Sum4 sums, const Channels* channels, Layer layer) {
  if (channels->plain) {
    store_plain_results(y, index, sums, channels, layer);
  } else {
    store_any_results(y, index, sums, channels, layer);
  }
}
