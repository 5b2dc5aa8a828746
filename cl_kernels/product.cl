// What the kernels of matmul and conv2d share: the layer's geometry, access to its operands, and the output stage.
//
// Both operators are matrix products, one for each group of channels and each set of weights. A matmul is a convolution
// of an image one pixel wide with a 1x1 window.
//   row     an output pixel, whose inputs are its window
//   column  an output channel, whose inputs are its weights
//   tap     one pixel of a window
//   depth   the length of each dot product: taps times the input channels of a group
//
// Build options: TYPE, the input's, and for floats the weights' too;
// CLAMPS, which may be 0 only if the clamp of codes is the whole range of their type.
#pragma once

#include "output_stage.cl"
#include "packets.cl"

#if IS_FLOAT(TYPE)
#define QUANTIZED 0
#elif IS_BYTE_CODE(TYPE)
#define QUANTIZED 1
#else
#error "matmul and conv2d take floats, qasymm8 and qasymm8_signed"
#endif

#define ELEMENTS_PER_WORD (4 / SIZE_OF(TYPE))

// How windows step along the height or the width. `before` is the leading padding.
typedef struct {
  int in, out, taps, stride, dilation, before;
} Axis;

typedef struct {
  Axis y, x;
  uint images, groups, group_inputs, group_outputs;
  uint weight_sets;  // 1, or one for each image.
  uint depth;
  uint depth_major;              // The caller's weights are [depth, column], not [column, depth].
  uint rows;                     // Output pixels for each set of weights.
  uint pointwise;                // The window is 1x1, with a stride of 1 and no padding.
  int input_zero;                // The input's offset, which is what padding reads as.
  int weight_flip, weight_zero;  // A weight's byte xor weight_flip is an int8, whose offset is weight_zero.
  int stores_sums;               // The output has 32 bits, where the input has fewer. An s32 is not rescaled.
  int single_rounding, out_offset, lowest_code, highest_code;
  float low, high;  // The clamp of a float output.
} Layer;
CHECK_HOST_SIZE(Layer);

// The constants of one output channel, which product_pack.cl computes.
typedef struct {
  int bias;  // Added to a finished sum of codes, with saturation. It is 0 if initial_sum includes it.
  int multiplier, shift;
  uint initial_sum;  // The bits of the Sum that the accumulator starts from.
} OutputStage;
CHECK_HOST_SIZE(OutputStage);

// Sums of codes are unsigned, because a partial sum may wrap. PADDING_WORD is a word of inputs that stand for real 0.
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

INLINE bool is_inside(Axis axis, int position) { return (uint)position < (uint)axis.in; }

typedef struct {
  int top, left;  // Negative in the leading padding.
  uint first;  // The input index of the top left tap. It may wrap around; adding the offset of a real tap undoes that.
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

// Whether the tap in row `i` and column `j` of a window is inside the image.
INLINE bool has_tap(Window window, uint i, uint j, Layer layer) {
  return is_inside(layer.y, window.top + i * layer.y.dilation) &&
         is_inside(layer.x, window.left + j * layer.x.dilation);
}

INLINE uint tap_offset(uint i, uint j, Layer layer) {
  return (i * layer.y.dilation * layer.x.in + j * layer.x.dilation) * layer.groups * layer.group_inputs;
}

// One output channel's weights, in the caller's layout: weight k is at first + k * step.
typedef struct {
  uint first, step;
} WeightColumn;

// `column` counts through the output channels of all sets of weights.
INLINE WeightColumn column_of(Layer layer, uint column) {
  const uint channel = column % layer.group_outputs;
  const WeightColumn by_depth = {(column - channel) * layer.depth + channel, layer.group_outputs};
  const WeightColumn by_channel = {column * layer.depth, 1};
  return layer.depth_major ? by_depth : by_channel;
}

// A float, or a code less its offset.
INLINE Sum weight_at(Input w, Layer layer, WeightColumn column, uint k) {
#if QUANTIZED
  return as_char((uchar)(w[column.first + k * column.step] ^ layer.weight_flip)) - layer.weight_zero;
#else
  return load_float(w, TYPE, column.first + k * column.step);
#endif
}

// A float, or a code with its offset still in it. initial_sum corrects for the input's offset.
INLINE Sum operand_at(Packet packet, int lane) {
#if QUANTIZED
  return int_at(packet, TYPE, lane);
#else
  return float_at(packet, TYPE, lane);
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

// Passes a NaN through. A macro, so that it takes scalars and vectors.
#define CLAMPED(v, layer) ((v) < (layer).low ? (layer).low : (v) > (layer).high ? (layer).high : (v))

// The output stage of one result, for any layer.
INLINE void store_result(Output y, uint index, Sum sum, OutputStage output_stage, Layer layer) {
#if QUANTIZED
  const int biased = add_sat(as_int(sum), output_stage.bias);
  if (layer.stores_sums) {
    store_bits(y, S32, index, biased);
    return;
  }
  const int scaled = rescale(biased, output_stage.multiplier, output_stage.shift, layer.single_rounding);
  store_bits(y, TYPE, index, to_code(scaled, layer.out_offset, layer.lowest_code, layer.highest_code));
#else
  if (layer.stores_sums) {
    store_float(y, F32, index, CLAMPED(sum, layer));
  } else {
    store_float(y, TYPE, index, CLAMPED(sum, layer));
  }
#endif
}

INLINE Sum4 initial_sums(global const OutputStage* output_stages) {
  return AS_SUM4((uint4)(output_stages[0].initial_sum, output_stages[1].initial_sum, output_stages[2].initial_sum,
                         output_stages[3].initial_sum));
}

// The output stages of four consecutive channels, of which the first `count` exist.
typedef struct {
  global const OutputStage* output_stages;
  uint count;
  int multiplier[4], shift[4];
  bool fast_store;  // All four exist and can be stored at once, no bias remains to be added, and rescale_fast applies.
} OutputChannels;

// rescale_fast adds the output's offset before it shifts, and needs room for that.
INLINE bool rescales_fast(int shift, Layer layer) { return shift > 1 && shift + 2 <= (int)clz(abs(layer.out_offset)); }

// `first` is the first of the four channels, and `count` the number that remain from there. Four output stages are read
// even if fewer remain.
INLINE OutputChannels load_channels(global const OutputStage* output_stages, uint count, Output y, uint first,
                                    Layer layer) {
  OutputChannels channels;
  channels.output_stages = output_stages;
  channels.count = min(count, 4u);
  const bool aligned = layer.stores_sums ? is_aligned(y, S32, 4, 0) : is_aligned(y, TYPE, 4, 0);
  channels.fast_store = count >= 4 && aligned && layer.group_outputs * layer.groups % 4 == 0 && first % 4 == 0;
  UNROLL for (int c = 0; c < 4; ++c) {
    channels.multiplier[c] = output_stages[c].multiplier;
    channels.shift[c] = output_stages[c].shift;
    if (QUANTIZED)
      channels.fast_store &=
          output_stages[c].bias == 0 && (layer.stores_sums || rescales_fast(channels.shift[c], layer));
  }
  return channels;
}

#if QUANTIZED

// rescale_right plus an offset, for a shift of at least 2. The roundings then have a word each: the first adds 2^30,
// and the second 2^(30 + shift), less 2^31 for a negative value.
INLINE int rescale_fast(int v, int multiplier, int shift, int offset, bool single_rounding) {
#if NVIDIA  // This pair becomes one instruction, which the compiler would not find.
  const int negative = v & (single_rounding ? 0 : INT_MIN);
  int high = ((2 * offset + 1) << (shift - 2)) + (negative >> 31);
  asm("{ .reg .u32 low; mad.lo.cc.u32 low, %1, %2, %3; madc.hi.s32 %0, %1, %2, %0; }"
      : "+r"(high)
      : "r"(v), "r"(multiplier), "r"(negative | (single_rounding ? 0 : 1 << 30)));
  return high >> (shift - 1);
#else
  return rescale_right(v, multiplier, shift, single_rounding) + offset;
#endif
}

// Clamps four results, and packs them in a word.
INLINE uint pack_codes(int4 codes, Layer layer) {
  // Oclgrind misreads a scalar limit.
  if (CLAMPS || NVIDIA < 75) codes = min(max(codes, (int4)layer.lowest_code), (int4)layer.highest_code);
#if NVIDIA >= 75  // Each instruction saturates two codes, and shifts them in below the earlier ones.
#if TYPE == QASYMM8
#define PACK "cvt.pack.sat.u8.s32.b32 "
#else
#define PACK "cvt.pack.sat.s8.s32.b32 "
#endif
  uint word;
  asm("{ .reg .b32 high; " PACK "high, %4, %3, 0; " PACK "%0, %2, %1, high; }"
      : "=r"(word)
      : "r"(codes.x), "r"(codes.y), "r"(codes.z), "r"(codes.w));
  return word;
#else
  return as_uint(convert_uchar4(codes & 0xFF));
#endif
}

#endif

// Needs fast_store. Stores nothing unless `wanted`, but computes anyway, since a branch around the arithmetic would
// keep the compiler from overlapping that of neighbouring results.
INLINE void store_results_fast(Output y, uint index, Sum4 sums, const OutputChannels* channels, Layer layer,
                               bool wanted) {
#if QUANTIZED
  if (layer.stores_sums) {
    if (wanted) *(global uint4*)(y + (size_t)index * 4) = sums;
    return;
  }
  int v[4] = {sums.x, sums.y, sums.z, sums.w};
  UNROLL for (int c = 0; c < 4; ++c) {
    v[c] = rescale_fast(v[c], channels->multiplier[c], channels->shift[c], layer.out_offset, layer.single_rounding);
  }
  const uint codes = pack_codes((int4)(v[0], v[1], v[2], v[3]), layer);
  if (wanted) *(global uint*)(y + index) = codes;
#else
  sums = CLAMPED(sums, layer);
  if (TYPE == F32 || layer.stores_sums) {
    if (wanted) *(global float4*)(y + (size_t)index * 4) = sums;
    return;
  }
  const float results[4] = {sums.x, sums.y, sums.z, sums.w};
  Packet packet = {{0}};
  UNROLL for (int c = 0; c < 4; ++c) put_float(&packet, TYPE, c, results[c]);
  if (wanted) store_aligned(y, TYPE, 4, index, packet);
#endif
}

INLINE void store_results_singly(Output y, uint index, Sum4 sums, const OutputChannels* channels, Layer layer) {
  // Rotating the vector avoids indexing it by a variable.
  NO_UNROLL for (uint c = 0; c < channels->count; ++c, sums = sums.yzwx) {
    store_result(y, index + c, sums.x, channels->output_stages[c], layer);
  }
}

INLINE void store_results(Output y, uint index, Sum4 sums, const OutputChannels* channels, Layer layer) {
  if (channels->fast_store) {
    store_results_fast(y, index, sums, channels, layer, true);
  } else {
    store_results_singly(y, index, sums, channels, layer);
  }
}
