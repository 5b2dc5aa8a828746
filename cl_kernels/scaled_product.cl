// matmul that unpacks its weights in registers. scaled_layer.cl defines the terms.
//
// A work-group computes ROWS rows of one panel. Each work-item has a column, so a warp reads neighbouring weights and
// the same activations. A team is PANEL work-items; the teams of a group take turns along the depth, a block each, and
// add up their sums at the end.
//
// Build options: those of weight_formats.cl; ROWS; QUANTIZED, 1 if the activations are QuantizedSlices, and not floats.
#include "scaled_layer.cl"
#include "weight_formats.cl"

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
kernel void multiply_panels(OUTPUT(y), INPUT(bias), ScaledLayer layer, global const RowSlice* activations, Input packed,
                            global const float2* groups, local float* scratch) {
  OPEN(y);
  OPEN(bias);
  const uint tiles = (layer.rows + ROWS - 1) / ROWS;
  const uint panel = (uint)get_group_id(0) / tiles;
  const uint row_in_set = (uint)get_group_id(0) % tiles * ROWS;
  const uint first_row = panel / layer.panels * layer.rows + row_in_set;
  const uint row_count = min(layer.rows - row_in_set, (uint)ROWS);
  const uint lane = (uint)get_local_id(0) % PANEL;
  const uint team = (uint)get_local_id(0) / PANEL;
  const uint teams = (uint)get_local_size(0) / PANEL;
  const uint blocks = layer.slices / SLICES;

  // Rows past the last read the last again, and are not stored.
  global const RowSlice* rows[ROWS];
  UNROLL for (uint row = 0; row < ROWS; ++row) rows[row] =
      activations + (size_t)(first_row + min(row, row_count - 1)) * layer.slices;
  float sums[ROWS] = {0};
  UNROLL_BLOCKS for (uint b = team; b < blocks; b += teams) {
    Block block = {packed + ((size_t)panel * blocks + b) * PANEL_BLOCK_BYTES, lane};
#if FORMAT == UINT4 || FORMAT == QASYMM8_SIGNED
    UNROLL for (int i = 0; i < 2; ++i) block.groups[i] =
        groups[(panel % layer.panels * layer.groups + ((32 * b + 16 * i / RUN * RUN) >> layer.group_shift)) * PANEL +
               lane];
#endif
    UNROLL_SLICES for (uint within = 0; within < SLICES; ++within) {
      const Slice weights = unpack(block, within);
      add_slice(sums, &weights, rows, b * SLICES + within);
    }
  }

  UNROLL for (int row = 0; row < ROWS; ++row) scratch[row * get_local_size(0) + get_local_id(0)] = sums[row];
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint column = panel % layer.panels * PANEL + lane;
  for (uint row = team; row < row_count && column < layer.columns; row += teams) {
    float sum = layer.has_bias ? load_any_float(bias, layer.bias_type, column) : 0;
    for (uint other = 0; other < teams; ++other) sum += scratch[(row * teams + other) * PANEL + lane];
    store_any_float(y, layer.output_type, (first_row + row) * layer.columns + column,
                    clamp_keeping_nan(sum, layer.low, layer.high));
  }
}
