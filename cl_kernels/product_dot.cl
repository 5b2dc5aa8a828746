// matmul with very few rows, as in a matrix-vector product. The time goes on reading the weights once, so a team of
// work-items shares each dot product and reads consecutive packets of it. product.cl defines the terms and the build
// option.
#include "product.cl"
#include "teams.cl"

#define WIDTH (16 / SIZE_OF(TYPE))
// Packets of each operand that a work-item loads together, so that their latencies overlap.
#define PACKETS_IN_FLIGHT 4

INLINE Sum plus(Sum a, Sum b) { return a + b; }

#if QUANTIZED
DEFINE_TEAM_REDUCTION(team_sum, uint, plus)
#else
DEFINE_TEAM_REDUCTION(team_sum, float, plus)
#endif

// The dot product of two packets. Quantized weights are int8, with the offset `weight_zero`.
INLINE Sum dot_product(Packet x, Packet w, int weight_zero) {
  Sum sum = 0;
#if NVIDIA >= 61 && QUANTIZED
  // dp4a takes the weights as bytes, so their offset is applied afterwards, to the sum of the input codes.
  Sum code_sum = 0;
  UNROLL for (int i = 0; i < 4; ++i) {
    sum = add_byte_products(sum, x.word[i], w.word[i]);
    code_sum = add_byte_products(code_sum, x.word[i], 0x01010101);
  }
  sum -= code_sum * weight_zero;
#else
  UNROLL for (int i = 0; i < WIDTH; ++i) {
    sum += operand_at(x, i) * (QUANTIZED ? (Sum)(int_at(w, QASYMM8_SIGNED, i) - weight_zero) : operand_at(w, i));
  }
#endif
  return sum;
}

// For a pointwise layer with one group. The weights come from pack_columns. `scratch` needs a word for each work-item.
kernel void dot_products(INPUT(x), OUTPUT(y), Layer layer, global const OutputStage* output_stages, Input weights,
                         uint team_log2, local uint* scratch) {
  OPEN(x);
  OPEN(y);
  const uint team = 1u << team_log2;
  const uint member = get_local_id(0) & (team - 1);
  const uint results = layer.weight_sets * layer.rows * layer.group_outputs;
  // Teams past the end repeat the last result, because they must reach the barriers of team_sum. They store nothing.
  const uint result = min((uint)get_global_id(0) >> team_log2, results - 1);
  const uint row = result / layer.group_outputs;
  const uint column = result + (row / layer.rows - row) * layer.group_outputs;
  const uint padded_depth = (layer.depth + WIDTH - 1) / WIDTH * WIDTH;
  const OutputStage output_stage = output_stages[column];
  x += (size_t)row * layer.depth * SIZE_OF(TYPE);
  weights += (size_t)column * padded_depth * SIZE_OF(TYPE);

  Sum sum = 0;
  for (uint first = member * WIDTH; first < layer.depth; first += PACKETS_IN_FLIGHT * team * WIDTH) {
    Packet weight_packets[PACKETS_IN_FLIGHT];
    Packet input_packets[PACKETS_IN_FLIGHT];
    UNROLL for (int i = 0; i < PACKETS_IN_FLIGHT; ++i) {
      weight_packets[i] = load_aligned(weights, TYPE, WIDTH, min(first + i * team * WIDTH, padded_depth - WIDTH));
    }
    UNROLL for (int i = 0; i < PACKETS_IN_FLIGHT; ++i) {
      input_packets[i] = load_packet(x, TYPE, WIDTH, first + i * team * WIDTH, 0, layer.depth);
    }
    UNROLL for (int i = 0; i < PACKETS_IN_FLIGHT; ++i) {
      const Sum part = dot_product(input_packets[i], weight_packets[i], layer.weight_zero);
      sum += first + i * team * WIDTH < layer.depth ? part : 0;
    }
  }
  sum = team_sum(sum, team, scratch);
  if (get_global_id(0) == result << team_log2)
    store_result(y, result, sum + AS_SUM(output_stage.initial_sum), output_stage, layer);
}
