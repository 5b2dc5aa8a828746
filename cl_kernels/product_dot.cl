// matmul with few rows, as in a matrix-vector product, where the time goes on reading the weights once.
//
// A team computes four columns of every row, and its members divide the depth a packet at a time. The teams of a
// work-group are interleaved, so that consecutive work-items read the same inputs and consecutive weights.
//
// product.cl defines the terms. Build options: those of product.cl, and
//   ROWS          the layer's rows, or one more
//   TEAMS         in a work-group, a power of two. A team has at least four members.
//   BYTE_WEIGHTS  1 only if weight_zero is 0
#include "product.cl"
#include "teams.cl"

#define WIDTH (16 / SIZE_OF(TYPE))
#define GROUP_COLUMNS (4 * TEAMS)
// Packets of each column that a work-item loads together.
#define IN_FLIGHT (ROWS <= 4 ? 2 : 1)
// Packets by which prefetches lead loads. With many rows, the accumulators leave few registers for loads.
#define AHEAD (NVIDIA && ROWS > 8 ? 2 : 0)
// Rows whose sums are in local memory at once.
#define ROWS_MERGED 4

// Adds the dot products of one packet of inputs with a packet of each column. Quantized weights are int8, with the
// offset `weight_zero`.
INLINE void add_dot_products(Sum sums[4], Packet x, const Packet w[4], int weight_zero) {
#if NVIDIA >= 61 && QUANTIZED
  // dp4a takes the weights as bytes, so their offset is applied afterwards, to the sum of the input codes.
  Sum code_sum = 0;
  UNROLL for (int i = 0; i < 4; ++i) {
    UNROLL for (int c = 0; c < 4; ++c) sums[c] = add_byte_products(sums[c], x.word[i], w[c].word[i]);
    code_sum = add_byte_products(code_sum, x.word[i], 0x01010101);
  }
  UNROLL for (int c = 0; c < 4; ++c) sums[c] -= code_sum * weight_zero;
#else
  UNROLL for (int i = 0; i < WIDTH; ++i) {
    UNROLL for (int c = 0; c < 4; ++c) {
      const Sum weight = QUANTIZED ? (Sum)(int_at(w[c], QASYMM8_SIGNED, i) - weight_zero) : operand_at(w[c], i);
      sums[c] += operand_at(x, i) * weight;
    }
  }
#endif
}

INLINE uint packets_in_depth(Layer layer) { return (layer.depth + WIDTH - 1) / WIDTH; }
INLINE uint team_size(void) { return (uint)get_local_size(0) / TEAMS; }

INLINE global const uint4* weights_of(global const uint4* weights, uint column, uint packet, Layer layer) {
  return weights + (column * packets_in_depth(layer) + packet) * TEAMS;
}

// Adds `count` packets of a member's share, from `packet` on. `count` and `aligned` must be compile-time constants.
// Without `aligned`, rows may start anywhere and end within a packet.
INLINE void add_packets(Sum sums[ROWS][4], Input x, global const uint4* weights, uint packet, int count, bool aligned,
                        Layer layer) {
  Packet w[IN_FLIGHT][4];
  UNROLL for (int k = 0; k < count; ++k) {
    UNROLL for (int c = 0; c < 4; ++c) w[k][c] = packet_of(*weights_of(weights, c, packet + k * team_size(), layer));
  }
  UNROLL for (int k = 0; k < count; ++k) {
    // Neighbouring work-items share cache lines, so each prefetches one column.
    const uint ahead = packet + (k + AHEAD) * team_size();
    if (AHEAD && ahead < packets_in_depth(layer))
      prefetch_line((Input)weights_of(weights, get_local_id(0) % 4, ahead, layer));
    UNROLL for (int row = 0; row < ROWS; ++row) {
      const uint start = (row < ROWS - 1 ? row : layer.rows - 1) * layer.depth;
      const uint index = start + (packet + k * team_size()) * WIDTH;
      const Packet inputs =
          aligned ? load_aligned(x, TYPE, WIDTH, index) : load_packet(x, TYPE, WIDTH, index, 0, start + layer.depth);
      add_dot_products(sums[row], inputs, w[k], layer.weight_zero);
    }
  }
}

INLINE void add_share(Sum sums[ROWS][4], Input x, global const uint4* weights, Layer layer) {
  const uint packets = packets_in_depth(layer);
  uint packet = (uint)get_local_id(0) / TEAMS;
  if (layer.depth % WIDTH == 0 && is_aligned(x, TYPE, WIDTH, 0)) {
    NO_UNROLL for (; packet + (IN_FLIGHT - 1) * team_size() < packets; packet += IN_FLIGHT * team_size()) {
      add_packets(sums, x, weights, packet, IN_FLIGHT, true, layer);
    }
  }
  NO_UNROLL for (; packet < packets; packet += team_size()) add_packets(sums, x, weights, packet, 1, false, layer);
}

// Shuffles first add up a team's members that lie within this many work-items, which shortens the loop in sum_of_team.
#define SHUFFLED_ITEMS (NVIDIA && TEAMS < 8 ? 8 : TEAMS)

// In local memory, each row and column of a team has a sum for each work-item. The spare words avoid bank conflicts.
INLINE local Sum* sums_in_scratch(local Sum* scratch, uint row, uint column) {
  return scratch + (row * 4 + column) * ((uint)get_local_size(0) + TEAMS);
}

INLINE void share_sum(local Sum* to, Sum sum) {
#if NVIDIA
  UNROLL for (int distance = TEAMS; distance < SHUFFLED_ITEMS; distance *= 2) {
    sum += AS_SUM(swap_with_lane(as_uint(sum), distance));
  }
#endif
  to[get_local_id(0)] = sum;
}

INLINE Sum sum_of_team(local const Sum* sums, uint team) {
  Sum total = 0;
  UNROLL_LOADS for (uint item = team; item < get_local_size(0); item += SHUFFLED_ITEMS) total += sums[item];
  return total;
}

// For a pointwise layer with one group. The weights come from pack_columns. A team's columns are TEAMS apart. `scratch`
// needs room for ROWS_MERGED rows, or ROWS if that is less.
kernel void dot_products(INPUT(x), OUTPUT(y), Layer layer, global const OutputStage* output_stages,
                         global const uint4* weights, local Sum* scratch) {
  OPEN(x);
  OPEN(y);
  if (BYTE_WEIGHTS) layer.weight_zero = 0;
  const uint item = get_local_id(0);
  const uint groups_per_set = (layer.group_outputs + GROUP_COLUMNS - 1) / GROUP_COLUMNS;
  const uint set = (uint)get_group_id(0) / groups_per_set;
  x += (size_t)(set * layer.rows * layer.depth) * SIZE_OF(TYPE);
  weights += get_group_id(0) * GROUP_COLUMNS * packets_in_depth(layer) + item % TEAMS;
  // The column whose results this work-item stores.
  const uint column = ((uint)get_group_id(0) - set * groups_per_set) * GROUP_COLUMNS + item % GROUP_COLUMNS;
  const OutputStage output_stage = output_stages[set * layer.group_outputs + column];

  Sum sums[ROWS][4] = {{0}};
  add_share(sums, x, weights, layer);

  UNROLL for (int first = 0; first < ROWS; first += ROWS_MERGED) {
    if (first > 0) barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int row = 0; row < ROWS_MERGED; ++row) {
      UNROLL for (int c = 0; c < 4; ++c) {
        if (first + row < ROWS) share_sum(sums_in_scratch(scratch, row, c), sums[first + row][c]);
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint rows = column < layer.group_outputs ? min(layer.rows - first, (uint)ROWS_MERGED) : 0;
    NO_UNROLL for (uint row = item / GROUP_COLUMNS; row < rows; row += (uint)get_local_size(0) / GROUP_COLUMNS) {
      const Sum total = sum_of_team(sums_in_scratch(scratch, row, item / TEAMS % 4), item % TEAMS);
      store_result(y, (set * layer.rows + first + row) * layer.group_outputs + column,
                   total + AS_SUM(output_stage.initial_sum), output_stage, layer);
    }
  }
}
