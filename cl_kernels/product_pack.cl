// Lays out the weights and the stages for the other kernels: once where they are constant, else before each run.
#include "product.cl"

// The bits of a positive float as the result * 2^(exponent - 150), with the result in [2^23, 2^24).
INLINE uint significand_of(uint bits, int* exponent) {
  const int zeros = max((int)clz(bits) - 8, 0);
  *exponent = max((int)(bits >> 23), 1) - zeros;
  return ((bits << zeros) & 0x7FFFFF) | 0x800000;
}

// The multiplier and shift of a * b / c, which are floats' bits. Devices need not have doubles, so the quotient is
// found by long division, and rounded as a double would be.
INLINE int2 split_factor(uint a, uint b, uint c) {
  if (b == 0 || b > 0x7F800000) return (int2)(0, 1);
  int a_exponent, b_exponent, c_exponent;
  const ulong product = (ulong)significand_of(a, &a_exponent) * significand_of(b, &b_exponent);
  const ulong divisor = significand_of(c, &c_exponent);
  const ulong quotient = (product / divisor << 32) + (product % divisor << 32) / divisor;
  const int width = 64 - (int)clz(quotient);
  const ulong as_double = ((quotient >> (width - 54)) + 1) >> 1;
  const uint multiplier = (uint)((as_double + (1 << 21)) >> 22);
  const int carry = multiplier >> 31;
  const int exponent = a_exponent + b_exponent - c_exponent - 150 - 32 + width + carry;
  if (exponent >= 30 || b == 0x7F800000) return (int2)(1 << 30, -30);
  return exponent < -31 ? (int2)(0, 1) : (int2)((int)(multiplier >> carry), -exponent);
}

// The kernels multiply plain codes, so a sum starts from what the input's offset takes away. It starts from the bias
// too, where that is within `bias_room` and so cannot saturate. Stages past the last channel are 0.
kernel void compute_stages(INPUT(w), INPUT(bias), INPUT(scales), Layer layer, uint has_bias, uint has_scales,
                           uint input_scale, uint weight_scale, uint output_scale, int bias_room, uint count,
                           global Stage* stages) {
  OPEN(w);
  OPEN(bias);
  OPEN(scales);
  const uint column = get_global_id(0);
  const uint channels = layer.groups * layer.group_outputs;
  if (column >= count) return;
  Stage stage = {0, 0, 0, 0};
  if (column < layer.weight_sets * channels) {
    if (has_bias) stage.bias = load_int(bias, S32, column % channels);
    if (!QUANTIZED || (-bias_room <= stage.bias && stage.bias <= bias_room)) {
      stage.start = stage.bias;
      stage.bias = 0;
    }
#if QUANTIZED
    if (has_scales) weight_scale = load_bits(scales, F32, column % channels);
    const int2 factor = split_factor(input_scale, weight_scale, output_scale);
    stage.multiplier = factor.x;
    stage.shift = factor.y;
    const Column weights = column_of(layer, column);
    for (uint k = 0; k < (layer.input_zero ? layer.depth : 0); ++k) {
      stage.start -= layer.input_zero * weight_at(w, layer, weights, k);
    }
#endif
  }
  stages[column] = stage;
}

// For product_depthwise.cl.
kernel void pack_taps(INPUT(w), Layer layer, uint count, global Sum* packed) {
  OPEN(w);
  const uint index = get_global_id(0);
  if (index < count) packed[index] = weight_at(w, layer, column_of(layer, index % layer.groups), index / layer.groups);
}

// A float, or four int8 weights that keep their offset. Terms past the depth are 0.
INLINE uint weight_word(Input w, Layer layer, uint column, uint word) {
  const Column weights = column_of(layer, column);
  uint bits = 0;
  for (uint term = 0; term < TERMS_IN_A_WORD && word * TERMS_IN_A_WORD + term < layer.depth; ++term) {
    const uint weight = as_uint(weight_at(w, layer, weights, word * TERMS_IN_A_WORD + term));
    bits |= QUANTIZED ? ((weight + layer.weight_zero) & 0xFF) << (8 * term) : weight;
  }
  return bits;
}

// For product_dot.cl, with `words` in each column.
kernel void pack_columns(INPUT(w), Layer layer, uint words, uint count, global uint* packed) {
  OPEN(w);
  const uint index = get_global_id(0);
  if (index < count) packed[index] = weight_word(w, layer, index / words, index % words);
}

// For product_tiled.cl, a word for each item. Tiles and slices are filled up with 0.
kernel void pack_tiles(INPUT(w), Layer layer, uint teams_across, uint slices, uint count, global uint* packed) {
  OPEN(w);
  const uint index = get_global_id(0);
  if (index >= count) return;
  const uint team = index / 512 % teams_across;
  const uint slice = index / 512 / teams_across % slices;
  const uint tile = index / 512 / teams_across / slices;
  const uint tiles_across = (layer.group_outputs + 32 * teams_across - 1) / (32 * teams_across);
  const uint in_team = index / 16 % 8 * 4 + index / 256 % 2 * 2 + index % 2;
  const uint column = (tile % tiles_across * teams_across + team) * 32 + in_team;
  const uint word = slice * 16 + index / 4 % 4 * 4 + index / 128 % 2 * 2 + index / 2 % 2;

  const uint matrix_column = tile / tiles_across * layer.group_outputs + column;
  packed[index] = column < layer.group_outputs ? weight_word(w, layer, matrix_column, word) : 0;
}
