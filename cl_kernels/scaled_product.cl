// matmul that unpacks its weights in registers. scaled_layer.cl defines the terms.
//
// A work-group computes ROWS rows of one panel. Each work-item has a column, so a warp reads neighbouring weights and
// the same activations. A team is PANEL work-items; the teams of a group take turns along the depth, a block each, and
// add up their sums at the end.
//
// Build options: those of scaled_panels.cl; ROWS; QUANTIZED, 1 if the activations are QuantizedSlices, and not floats.
#include "scaled_panels.cl"

#if QUANTIZED

typedef QuantizedSlice RowSlice;

// Adds the products of four int8 by four.
INLINE int add_byte_products(int sum, uint a, uint b) {
#if NVIDIA >= 61
  asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
#else
  const int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
  return sum + products.x + products.y + products.z + products.w;
#endif
}

// The exact sum of a run's products takes the offset and the weights' scale once.
INLINE float scaled_dot(int dot, float2 scaling, float code_sum) {
  return HAS_MINIMUM ? dot * scaling.x - scaling.y * code_sum : (dot - scaling.y * code_sum) * scaling.x;
}

INLINE void add_slice(float* sums, const Slice* weights, global const RowSlice* const* rows, uint slice) {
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

INLINE void add_slice(float* sums, const Slice* weights, global const RowSlice* const* rows, uint slice) {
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

// From the slowest to the fastest, work-groups count: set, panel, tile of rows. `scratch` has ROWS floats for each
// work-item.
kernel void multiply_panels(OUTPUT(y), INPUT(bias), ScaledLayer layer, Input packed, global const float* groups,
                            global const RowSlice* activations, local float* scratch) {
  OPEN(y);
  OPEN(bias);
  const uint panel_index = (uint)get_group_id(0) / tiles_in_set(layer, ROWS);
  const Rows tile =
      rows_of_tile(layer, panel_index / layer.panels, (uint)get_group_id(0) % tiles_in_set(layer, ROWS), ROWS);
  const Panel panel = panel_at(layer, packed, groups, panel_index, (uint)get_local_id(0) % PANEL);
  const uint teams = (uint)get_local_size(0) / PANEL;

  // Rows past the last read the last again, and are not stored.
  global const RowSlice* rows[ROWS];
  UNROLL for (uint row = 0; row < ROWS; ++row) rows[row] =
      activations + (size_t)(tile.first + min(row, tile.count - 1)) * layer.slices;
  float sums[ROWS] = {0};
  UNROLL_BLOCKS for (uint b = (uint)get_local_id(0) / PANEL; b < layer.slices / SLICES; b += teams) {
    const Block block = block_at(panel, b);
    UNROLL_SLICES for (uint within = 0; within < SLICES; ++within) {
      const Slice weights = unpack(block, within);
      add_slice(sums, &weights, rows, b * SLICES + within);
    }
  }

  UNROLL for (int row = 0; row < ROWS; ++row) scratch[row * get_local_size(0) + get_local_id(0)] = sums[row];
  store_team_sums(y, bias, layer, panel_index, tile, scratch);
}
