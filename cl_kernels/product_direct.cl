// The fallback for matmul and conv2d: one work-item for each result. It takes any layer, and reads the weights in the
// caller's layout. product.cl defines the terms and the build option.
#include "product.cl"

kernel void direct(INPUT(x), OUTPUT(y), Layer layer, global const OutputStage* output_stages, INPUT(w)) {
  OPEN(x);
  OPEN(w);
  OPEN(y);
  const uint channels = layer.groups * layer.group_outputs;
  const uint channel = (uint)get_global_id(0) % channels;
  const uint pixel = (uint)get_global_id(0) / channels;
  if (pixel >= layer.weight_sets * layer.rows) return;

  const Window window = window_of(pixel, channel / layer.group_outputs, layer);
  const uint column = pixel / layer.rows * channels + channel;
  const WeightColumn weights = column_of(layer, column);
  Sum sum = AS_SUM(output_stages[column].initial_sum);
  uint k = 0;
  for (int i = 0; i < layer.y.taps; ++i) {
    for (int j = 0; j < layer.x.taps; ++j) {
      const bool inside = has_tap(window, i, j, layer);
      const uint first = window.first + tap_offset(i, j, layer);
      for (uint c = 0; c < layer.group_inputs; ++c, ++k) {
        const Sum input = inside ? operand_at(load_aligned(x, TYPE, 1, first + c), 0) : layer.input_zero;
        sum += input * weight_at(w, layer, weights, k);
      }
    }
  }
  store_result(y, get_global_id(0), sum, output_stages[column], layer);
}
