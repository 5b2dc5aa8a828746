// matmul that unpacks its weights in registers. scaled_layer.cl defines the terms.
//
// A work-group computes ROWS rows of one panel. Each work-item has a column, so a warp reads neighbouring weights and
// the same activations. A team is PANEL work-items; the teams of a group take turns along the depth, a block each, and
// add up their sums at the end.
//
// Build options: those of scaled_panels.cl; ROWS; QUANTIZED, 1 if the activations are QuantizedSlices, and not floats;
// FUSED, 1 if each work-group quantizes the one row for itself, which is quicker than a launch, from the type TYPE.
#include "scaled_activations.cl"
#include "scaled_panels.cl"

#if FUSED
#define ROW_SPACE local
#else
#define ROW_SPACE global
#endif

#if QUANTIZED

typedef QuantizedSlice RowSlice;

// The exact sum of a run's products takes the offset and the weights' scale once.
INLINE float scaled_dot(int dot, float2 scaling, float code_sum) {
  return HAS_MINIMUM ? dot * scaling.x - scaling.y * code_sum : (dot - scaling.y * code_sum) * scaling.x;
}

INLINE void add_slice(float* sums, const Slice* weights, ROW_SPACE const RowSlice* const* rows, uint slice) {
  UNROLL for (int row = 0; row < ROWS; ++row) {
    const QuantizedSlice x = rows[row][slice];
    int dots[2] = {0, 0};
    UNROLL for (int i = 0; i < 8; ++i) dots[4 * i / RUN] =
        add_byte_products(dots[4 * i / RUN], weights->codes[i / 4].word[i % 4], packet_of(x.codes[i / 4]).word[i % 4]);
    const float in_steps = RUN == 32 ? scaled_dot(dots[0], weights->scalings[0], x.sum)
                                     : scaled_dot(dots[0], weights->scalings[0], x.half_sums.x) +
                                           scaled_dot(dots[1], weights->scalings[1], x.half_sums.y);
    sums[row] += in_steps * x.step;
  }
}

#else

typedef struct {
  float4 quads[8];
} RowSlice;

INLINE void add_slice(float* sums, const Slice* weights, ROW_SPACE const RowSlice* const* rows, uint slice) {
  UNROLL for (int i = 0; i < 8; ++i) {
    const float4 w = (float4)(weight_in(weights, 4 * i), weight_in(weights, 4 * i + 1), weight_in(weights, 4 * i + 2),
                              weight_in(weights, 4 * i + 3));
    UNROLL for (int row = 0; row < ROWS; ++row) {
      const float4 x = rows[row][slice].quads[i];
      sums[row] = sums[row] + x.x * w.x + x.y * w.y + x.z * w.z + x.w * w.w;
    }
  }
}

#endif

// One row waits on memory, so its loops are unrolled to have more loads in flight.
#if NVIDIA && ROWS == 1 && SLICES == 1
#define UNROLL_BLOCKS UNROLL_LOADS
#else
#define UNROLL_BLOCKS NO_UNROLL
#endif
#if NVIDIA && ROWS == 1
#define UNROLL_SLICES UNROLL
#else
#define UNROLL_SLICES NO_UNROLL
#endif

// The blocks whose weights are fetched a round before their use. The first round's wait for memory while the row is
// quantized.
#define FETCHED_AHEAD (FUSED && SLICES == 1 ? 8 / WORDS + 1 : 0)

// From the slowest to the fastest, work-groups count: set, panel, tile of rows. `scratch` has ROWS floats for each
// work-item.
kernel void multiply_panels(OUTPUT(y), INPUT(bias), ScaledLayer layer, Input packed, global const float* groups,
#if FUSED
                            INPUT(x), uint block_slices, local RowSlice* activations,
#else
                            global const RowSlice* activations,
#endif
                            local float* scratch) {
  OPEN(y);
  OPEN(bias);
  const uint tiles = FUSED ? 1 : tiles_in_set(layer, ROWS);
  const uint panel_index = (uint)get_group_id(0) / tiles;
  const Rows tile = rows_of_tile(layer, panel_index / layer.panels, (uint)get_group_id(0) % tiles, ROWS);
  const Panel panel = panel_at(layer, packed, groups, panel_index, (uint)get_local_id(0) % PANEL);
  const uint teams = (uint)get_local_size(0) / PANEL;
  const uint blocks = layer.slices / SLICES;
  uint b = (uint)get_local_id(0) / PANEL;
#if FETCHED_AHEAD
  StoredSlice next[FETCHED_AHEAD];
  UNROLL for (int i = 0; i < FETCHED_AHEAD; ++i) next[i] = fetch_slice(panel, min(b + i * teams, blocks - 1));
#endif

  // Rows past the last read the last again, and are not stored.
  ROW_SPACE const RowSlice* rows[ROWS];
  UNROLL for (uint row = 0; row < ROWS; ++row) rows[row] =
      activations + (FUSED ? 0 : (size_t)(tile.first + min(row, tile.count - 1)) * layer.slices);
#if FUSED
  OPEN(x);
  layer.input_type = TYPE;
  NO_UNROLL for (uint slice = get_local_id(0); slice < layer.slices; slice += get_local_size(0)) activations[slice] =
      quantized_slice(x, layer, tile.first, slice, block_slices);
  barrier(CLK_LOCAL_MEM_FENCE);
#endif

  float sums[ROWS] = {0};
#if FETCHED_AHEAD
  NO_UNROLL while (b < blocks) {
    UNROLL for (int i = 0; i < FETCHED_AHEAD; ++i, b += teams) {
      const Slice weights = decode(next[i], 0);
      if (b + FETCHED_AHEAD * teams < blocks) next[i] = fetch_slice(panel, b + FETCHED_AHEAD * teams);
      if (b < blocks) add_slice(sums, &weights, rows, b);
    }
  }
#else
  UNROLL_BLOCKS for (; b < blocks; b += teams) {
    const Block block = block_at(panel, b);
    UNROLL_SLICES for (uint within = 0; within < SLICES; ++within) {
      const Slice weights = unpack(block, within);
      add_slice(sums, &weights, rows, b * SLICES + within);
    }
  }
#endif

  UNROLL for (int row = 0; row < ROWS; ++row) scratch[row * get_local_size(0) + get_local_id(0)] = sums[row];
  store_team_sums(y, bias, layer, panel_index, tile, scratch);
}
