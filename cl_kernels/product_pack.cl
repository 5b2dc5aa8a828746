// Prepares the output stages of matmul and conv2d, and repacks the weights in the order that each kernel reads them.
// These kernels run once if the weights are constant, and otherwise before every run. Each has one work-item for each
// of its `count` outputs. product.cl defines the terms and the build option.
#include "product.cl"

#define INFINITY_BITS 0x7F800000

// Splits the bits of a positive float, normal or not, into result * 2^(exponent - 150), with the result in [2^23,
// 2^24).
INLINE uint significand_of(uint bits, int* exponent) {
  const int zeros = max((int)clz(bits) - 8, 0);
  *exponent = max((int)(bits >> 23), 1) - zeros;
  return ((bits << zeros) & 0x7FFFFF) | 0x800000;
}

// The (multiplier, shift) of output_stage.cl for the factor a * b / c, where all three are the bits of floats. It must
// match a computation in doubles, which a device need not have, so it divides in integers, rounds to a double's 53
// bits, and then rounds to 31.
// a and c must be positive and finite. b may be tensor data: zero, a negative or NaN gives a factor of 0. A factor
// below 2^-32 also gives 0, and one from 2^29 on gives 2^29.
INLINE int2 multiplier_and_shift(uint a, uint b, uint c) {
  if (b == 0 || b > INFINITY_BITS) return (int2)(0, 1);
  int a_exponent, b_exponent, c_exponent;
  const ulong product = (ulong)significand_of(a, &a_exponent) * significand_of(b, &b_exponent);
  const ulong divisor = significand_of(c, &c_exponent);
  const ulong quotient = (product / divisor << 32) + (product % divisor << 32) / divisor;
  const int width = 64 - (int)clz(quotient);
  const ulong as_double = ((quotient >> (width - 54)) + 1) >> 1;
  const uint multiplier = (uint)((as_double + (1 << 21)) >> 22);
  const int carry = multiplier >> 31;
  const int exponent = a_exponent + b_exponent - c_exponent - 150 - 32 + width + carry;
  if (exponent >= 30 || b == INFINITY_BITS) return (int2)(1 << 30, -30);
  return exponent < -31 ? (int2)(0, 1) : (int2)((int)(multiplier >> carry), -exponent);
}

// Computes each column's OutputStage. Those past the last column are 0.
// The kernels multiply input codes with their offset still in them, so a sum starts from -input_zero * (sum of the
// column's weights). It also starts from the bias if that is a float, or is within +-bias_room, where adding it early
// cannot overflow.
kernel void compute_stages(INPUT(w), INPUT(bias), INPUT(scales), Layer layer, uint has_bias, uint narrow_bias,
                           uint has_scales, uint input_scale, uint weight_scale, uint output_scale, int bias_room,
                           uint count, global OutputStage* output_stages) {
  OPEN(w);
  OPEN(bias);
  OPEN(scales);
  const uint column = get_global_id(0);
  const uint channels = layer.groups * layer.group_outputs;
  if (column >= count) return;
  OutputStage output_stage = {0, 0, 0, 0};
  if (column < layer.weight_sets * channels) {
    if (has_bias)
      output_stage.bias =
          narrow_bias ? as_int(load_float(bias, TYPE, column % channels)) : load_int(bias, S32, column % channels);
    if (!QUANTIZED || (-bias_room <= output_stage.bias && output_stage.bias <= bias_room)) {
      output_stage.initial_sum = output_stage.bias;
      output_stage.bias = 0;
    }
#if QUANTIZED
    if (has_scales) weight_scale = load_bits(scales, F32, column % channels);
    const int2 factor = multiplier_and_shift(input_scale, weight_scale, output_scale);
    output_stage.multiplier = factor.x;
    output_stage.shift = factor.y;
    const WeightColumn weights = column_of(layer, column);
    for (uint k = 0; k < (layer.input_zero ? layer.depth : 0); ++k) {
      output_stage.initial_sum -= layer.input_zero * weight_at(w, layer, weights, k);
    }
#endif
  }
  output_stages[column] = output_stage;
}

// For product_depthwise.cl: [tap, channel], each a float or a code less its offset.
kernel void pack_taps(INPUT(w), Layer layer, uint count, global Sum* packed) {
  OPEN(w);
  const uint index = get_global_id(0);
  if (index < count) packed[index] = weight_at(w, layer, column_of(layer, index % layer.groups), index / layer.groups);
}

// Word number `word` of a column: floats as they are stored, or four int8 weights with the offset weight_zero. Bytes
// past the depth are 0.
INLINE uint weight_word(Input w, Layer layer, uint column, uint word) {
  const WeightColumn weights = column_of(layer, column);
  uint bits = 0;
  for (uint element = 0; element < ELEMENTS_PER_WORD && word * ELEMENTS_PER_WORD + element < layer.depth; ++element) {
    const uint stored = load_bits(w, TYPE, weights.first + (word * ELEMENTS_PER_WORD + element) * weights.step);
    bits |= (stored ^ layer.weight_flip) << (8 * SIZE_OF(TYPE) * element);
  }
  return bits;
}

// For product_dot.cl: [set, run of `teams` columns, packet, column in the run, word]. A set's columns are padded with 0
// to `columns`.
kernel void pack_columns(INPUT(w), Layer layer, uint columns, uint packets, uint teams, uint count,
                         global uint* packed) {
  OPEN(w);
  const uint index = get_global_id(0);
  if (index >= count) return;
  const uint padded_column = index / 4 / teams / packets * teams + index / 4 % teams;
  const uint column = padded_column % columns;
  const uint word = index / 4 / teams % packets * 4 + index % 4;
  const uint first = padded_column / columns * layer.group_outputs;
  packed[index] = column < layer.group_outputs ? weight_word(w, layer, first + column, word) : 0;
}

// One slice of a warp's weights: 32 columns of 16 words.
#define WARP_SLICE_WORDS 512

// The column and the word of place `index` in a slice of a tile, in the order that product_fragments.cl gives.
INLINE uint2 in_fragment_order(uint index) {
  const uint warp = index / WARP_SLICE_WORDS;
  const uint column_pair = index / 256 % 2;
  const uint word_pair = index / 128 % 2;
  const uint g = index / 16 % 8;
  const uint packet = index / 4 % 4;
  const uint word_in_pair = index / 2 % 2;
  const uint column_in_pair = index % 2;
  return (uint2)(warp * 32 + g * 4 + column_pair * 2 + column_in_pair, packet * 4 + word_pair * 2 + word_in_pair);
}

// The same for product_warpgroups.cl.
INLINE uint2 in_warpgroup_order(uint index) {
  const uint warpgroup = index / (4 * WARP_SLICE_WORDS);
  const uint column_pair = index / 1024 % 2;
  const uint warp = index / 256 % 4;
  const uint column_in_pair = index / 128 % 2;
  const uint packet = index / 32 % 4;
  const uint g = index / 4 % 8;
  return (uint2)(warpgroup * 128 + warp * 32 + g * 4 + column_pair * 2 + column_in_pair, packet * 4 + index % 4);
}

// For product_tiled.cl: [matrix, tile, slice]. Columns and depth are padded with 0 to whole tiles and slices.
kernel void pack_tiles(INPUT(w), Layer layer, uint warps_across, uint slices, uint for_warpgroups, uint count,
                       global uint* packed) {
  OPEN(w);
  const uint index = get_global_id(0);
  if (index >= count) return;
  const uint slice_words = WARP_SLICE_WORDS * warps_across;
  const uint2 within =
      for_warpgroups ? in_warpgroup_order(index % slice_words) : in_fragment_order(index % slice_words);
  const uint tile = index / slice_words / slices;
  const uint tiles_across = (layer.group_outputs + 32 * warps_across - 1) / (32 * warps_across);
  const uint column = tile % tiles_across * 32 * warps_across + within.x;
  const uint word = index / slice_words % slices * 16 + within.y;

  const uint matrix_column = tile / tiles_across * layer.group_outputs + column;
  packed[index] = column < layer.group_outputs ? weight_word(w, layer, matrix_column, word) : 0;
}
