// matmul and conv2d with an item for each result. It takes any layer, and weights that change from run to run.
#include "product.cl"

kernel void direct(INPUT(x), INPUT(w), OUTPUT(y), Layer layer, global const Stage* stages) {
  OPEN(x);
  OPEN(w);
  OPEN(y);
  const uint channels = layer.groups * layer.group_outputs;
  const uint index = get_global_id(0);
  const uint channel = index % channels;
  const uint pixel = index / channels;
  const uint image = pixel / layer.x.out / layer.y.out;
  if (image >= layer.images) return;
  const int top = pixel / layer.x.out % layer.y.out * layer.y.stride - layer.y.before;
  const int left = pixel % layer.x.out * layer.x.stride - layer.x.before;

  const uint depth = layer.y.taps * layer.x.taps * layer.group_inputs;
  const uint step = layer.depth_major ? channels : 1;
  uint weight = image % layer.weight_sets * channels * depth + channel * (layer.depth_major ? 1 : depth);
  Sum sum = 0;
  for (int i = 0; i < layer.y.taps; ++i) {
    for (int j = 0; j < layer.x.taps; ++j, weight += layer.group_inputs * step) {
      const int row = top + i * layer.y.dilation;
      const int column = left + j * layer.x.dilation;
      if (!is_inside(layer.y, row) || !is_inside(layer.x, column)) continue;
      const uint place = (image * layer.y.in + row) * layer.x.in + column;
      const uint first = (place * layer.groups + channel / layer.group_outputs) * layer.group_inputs;
      for (uint k = 0; k < layer.group_inputs; ++k) {
#if QUANTIZED
        const int code = as_char((uchar)(w[weight + k * step] ^ layer.weight_flip));
        sum += (uint)(load_int(x, TYPE, first + k) - layer.input_zero) * (uint)(code - layer.weight_zero);
#else
        sum += load_float(x, F32, first + k) * load_float(w, F32, weight + k * step);
#endif
      }
    }
  }
  store_result(y, index, sum, stages[channel], layer);
}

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

// The table that the host makes where the bias and the scales are constant.
kernel void compute_stages(INPUT(bias), INPUT(scales), uint has_bias, uint has_scales, uint input_scale,
                           uint weight_scale, uint output_scale, uint count, global Stage* stages) {
  OPEN(bias);
  OPEN(scales);
  const uint channel = get_global_id(0);
  if (channel >= count) return;
  if (has_scales) weight_scale = load_bits(scales, F32, channel);
  const int2 factor = QUANTIZED ? split_factor(input_scale, weight_scale, output_scale) : (int2)(0);
  const Stage stage = {has_bias ? load_int(bias, S32, channel) : 0, factor.x, factor.y, 0};
  stages[channel] = stage;
}
