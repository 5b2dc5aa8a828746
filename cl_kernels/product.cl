// What the kernels of matmul and conv2d share: the layer's description, and the step from sums to the output.
// Option: TYPE, the input's. Integer sums are unsigned, since a partial sum may wrap.
#pragma once

#include "output_stage.cl"
#include "packets.cl"

#define QUANTIZED (TYPE != F32)
#define TERMS_IN_A_WORD (4 / SIZE_OF(TYPE))

typedef struct {
  int in, out, taps, stride, dilation, before;
} Side;

typedef struct {
  Side y, x;
  uint images, groups, group_inputs, group_outputs, weight_sets, depth, depth_major;
  uint rows;       // The pixels that meet one set of weights.
  uint pointwise;  // Each window is the pixel under it.
  int input_zero;
  int weight_flip, weight_zero;  // A weight's byte, xor the flip, is an int8 with this offset.
  int exact_sums, small_sums, single_rounding, out_offset, lowest_code, highest_code;
  float low, high;
} Layer;

// Of one output channel. A sum begins at `start`, which may be a float's bits. A sum of codes gains `bias` at its end.
typedef struct {
  int bias, multiplier, shift;
  uint start;
} Stage;

#if QUANTIZED
typedef uint Sum;
typedef uint4 Sum4;
#define AS_SUM as_uint
#define AS_SUM4 as_uint4
#define PADDING_WORD(layer) ((uint)((layer).input_zero & 0xFF) * 0x01010101u)
#else
typedef float Sum;
typedef float4 Sum4;
#define AS_SUM as_float
#define AS_SUM4 as_float4
#define PADDING_WORD(layer) 0u
#endif

INLINE bool is_inside(Side side, int position) { return (uint)position < (uint)side.in; }

typedef struct {
  int top, left;
  uint first;  // The index of its corner, which wraps if that is padding.
} Window;

INLINE Window window_of(uint pixel, uint group, Layer layer) {
  Window window = {0, 0, (pixel * layer.groups + group) * layer.group_inputs};
  if (layer.pointwise) return window;
  window.top = pixel / layer.x.out % layer.y.out * layer.y.stride - layer.y.before;
  window.left = pixel % layer.x.out * layer.x.stride - layer.x.before;
  const uint corner = (pixel / layer.x.out / layer.y.out * layer.y.in + window.top) * layer.x.in + window.left;
  window.first = (corner * layer.groups + group) * layer.group_inputs;
  return window;
}

INLINE bool has_tap(Window window, uint i, uint j, Layer layer) {
  return is_inside(layer.y, window.top + i * layer.y.dilation) &&
         is_inside(layer.x, window.left + j * layer.x.dilation);
}

INLINE uint tap_offset(uint i, uint j, Layer layer) {
  return (i * layer.y.dilation * layer.x.in + j * layer.x.dilation) * layer.groups * layer.group_inputs;
}

// Where the weights of one output channel lie, as the caller stores them.
typedef struct {
  uint first, step;
} Column;

// `column` counts the channels of every set of weights.
INLINE Column column_of(Layer layer, uint column) {
  const uint channel = column % layer.group_outputs;
  const Column by_depth = {(column - channel) * layer.depth + channel, layer.group_outputs};
  const Column by_channel = {column * layer.depth, 1};
  return layer.depth_major ? by_depth : by_channel;
}

// A code less its offset, or a float.
INLINE Sum weight_at(Input w, Layer layer, Column column, uint k) {
#if QUANTIZED
  return as_char((uchar)(w[column.first + k * column.step] ^ layer.weight_flip)) - layer.weight_zero;
#else
  return load_float(w, F32, column.first + k * column.step);
#endif
}

// A code as it is, or a float.
INLINE Sum term_at(Packet packet, int lane) {
#if QUANTIZED
  return int_at(packet, TYPE, lane);
#else
  return as_float(packet.word[lane]);
#endif
}

#if NVIDIA >= 61 && QUANTIZED
// Adds the products of four codes and four int8 weights.
INLINE uint add_byte_products(uint sum, uint codes, uint weights) {
#if TYPE == QASYMM8
  asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(codes), "r"(weights));
#else
  asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(codes), "r"(weights));
#endif
  return sum;
}
#endif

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
  store_float(y, F32, index, CLAMPED(sum, layer));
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
  const bool aligned = layer.exact_sums ? is_aligned(y, S32, 4, 0) : is_aligned(y, TYPE, 4, 0);
  channels.plain = count >= 4 && aligned && layer.group_outputs * layer.groups % 4 == 0 && first % 4 == 0;
  UNROLL for (int c = 0; c < 4; ++c) {
    channels.multiplier[c] = stages[c].multiplier;
    channels.shift[c] = min(stages[c].shift, 30);  // A small sum has gone by then.
    if (QUANTIZED)
      channels.plain &= stages[c].bias == 0 && (layer.exact_sums || (layer.small_sums && stages[c].shift > 0));
  }
  return channels;
}

// `rescale` for v within +-2^29 and a shift of 1 to 30, where the high word of one product holds all that both
// roundings need. It keeps one bit more than the first of them does.
INLINE int rescale_small(int v, int multiplier, int shift, int rounds_twice) {
  int doubled = (1 << shift) + (v < 0 ? -rounds_twice : rounds_twice);
#if NVIDIA  // Its compiler would take the addition apart.
  asm("mad.hi.s32 %0, %1, %2, %0;" : "+r"(doubled) : "r"(4 * v), "r"(multiplier));
#else
  doubled = mad_hi(4 * v, multiplier, doubled);
#endif
  return doubled >> (shift + 1);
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
    const int code = min(max(scaled + layer.out_offset, layer.lowest_code), layer.highest_code);
    if (c == 0) codes.word[0] = code;
    if (c > 0) put_bits(&codes, TYPE, c, code);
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
