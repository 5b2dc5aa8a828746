// matmul with a team of items for each result. With few rows, the time goes on reading the weights once.
#include "product.cl"
#include "teams.cl"

#define QUAD (16 / SIZE_OF(TYPE))
#define QUADS_IN_FLIGHT 4

INLINE Sum plus(Sum a, Sum b) { return a + b; }

#if QUANTIZED
DEFINE_TEAM_REDUCTION(team_sum, uint, plus)
#else
DEFINE_TEAM_REDUCTION(team_sum, float, plus)
#endif

INLINE Sum dot_product(Packet x, Packet w, int weight_zero) {
  Sum sum = 0;
#if NVIDIA >= 61 && QUANTIZED
  Sum codes = 0;
  UNROLL for (int i = 0; i < 4; ++i) {
    sum = add_byte_products(sum, x.word[i], w.word[i]);
    codes = add_byte_products(codes, x.word[i], 0x01010101);
  }
  sum -= codes * weight_zero;
#else
  UNROLL for (int i = 0; i < QUAD; ++i) {
    sum += term_at(x, i) * (QUANTIZED ? (Sum)(int_at(w, QASYMM8_SIGNED, i) - weight_zero) : term_at(w, i));
  }
#endif
  return sum;
}

// The weights are [column, quad].
kernel void dot_products(INPUT(x), OUTPUT(y), Layer layer, global const Stage* stages, Input weights, uint team_log2,
                         local uint* scratch) {
  OPEN(x);
  OPEN(y);
  const uint team = 1u << team_log2;
  const uint member = get_local_id(0) & (team - 1);
  const uint results = layer.weight_sets * layer.rows * layer.group_outputs;
  const uint result = min((uint)get_global_id(0) >> team_log2, results - 1);
  const uint row = result / layer.group_outputs;
  const uint column = result + (row / layer.rows - row) * layer.group_outputs;
  const uint padded_depth = (layer.depth + QUAD - 1) / QUAD * QUAD;
  const Stage stage = stages[column];
  x += (size_t)row * layer.depth * SIZE_OF(TYPE);
  weights += (size_t)column * padded_depth * SIZE_OF(TYPE);

  Sum sum = 0;
  for (uint first = member * QUAD; first < layer.depth; first += QUADS_IN_FLIGHT * team * QUAD) {
    Packet ws[QUADS_IN_FLIGHT];
    Packet xs[QUADS_IN_FLIGHT];
    UNROLL for (int i = 0; i < QUADS_IN_FLIGHT; ++i) {
      ws[i] = load_aligned(weights, TYPE, QUAD, min(first + i * team * QUAD, padded_depth - QUAD));
    }
    UNROLL for (int i = 0; i < QUADS_IN_FLIGHT; ++i) {
      xs[i] = load_packet(x, TYPE, QUAD, first + i * team * QUAD, 0, layer.depth);
    }
    UNROLL for (int i = 0; i < QUADS_IN_FLIGHT; ++i) {
      const Sum part = dot_product(xs[i], ws[i], layer.weight_zero);
      sum += first + i * team * QUAD < layer.depth ? part : 0;
    }
  }
  sum = team_sum(sum, team, scratch);
  if (get_global_id(0) == result << team_log2) store_result(y, result, sum + AS_SUM(stage.start), stage, layer);
}
