// matmul of codes on tensor cores, where the output is too small to fill a GPU with tiles. A work-group computes
// FRAGMENTS fragments of 32 columns. Its warps are teams that take turns along the depth, and add up their sums at the
// end. No warp shares a factor with another, so both go straight into registers.
//
// product.cl and product_fragments.cl define the terms and the build options. The weights must have no offset.
#include "product_fragments.cl"
#include "stagger.cl"

#define TILE_ROWS (8 * FRAGMENTS)
#define SLICE_PACKETS (4 * WARP_SIZE)
// Slices whose loads are issued together.
#define STEP (FRAGMENTS > 2 ? 2 : 4)

// Adds `count` slices from `slice` on. `starts` has the first element of this lane's row of each fragment. `count` and
// `whole`, which promises aligned slices inside the rows, must be compile-time constants.
INLINE void add_step(uint4* sums, Input x, const uint* starts, global const uint4* weights, uint slice, int count,
                     bool whole, Layer layer) {
  uint4 w[STEP][4];
  Packet inputs[STEP][FRAGMENTS];
  UNROLL for (int s = 0; s < count; ++s) {
    UNROLL for (int i = 0; i < 4; ++i) w[s][i] = weights[(slice + s) * SLICE_PACKETS + i * WARP_SIZE];
    UNROLL for (int f = 0; f < FRAGMENTS; ++f) {
      const uint index = starts[f] + 64 * (slice + s) + (uint)get_local_id(0) % 4 * 16;
      inputs[s][f] =
          whole ? load_aligned(x, TYPE, 16, index) : load_packet(x, TYPE, 16, index, 0, starts[f] + layer.depth);
    }
  }
  UNROLL for (int i = 0; i < count * FRAGMENTS; ++i)
      add_fragment(sums + i % FRAGMENTS * 2, words_of(inputs[i / FRAGMENTS][i % FRAGMENTS]), w[i / FRAGMENTS]);
}

// From the slowest to the fastest, work-groups count: set, run of columns, tile of rows. The weights come from
// pack_tiles. `scratch` has 2 * FRAGMENTS entries for each work-item.
kernel void multiply_rows(INPUT(x), OUTPUT(y), Layer layer, global const OutputStage* output_stages,
                          global const uint4* weights, uint slices, local uint4* scratch) {
  OPEN(x);
  OPEN(y);
  const uint item = get_local_id(0);
  const uint lane = item % WARP_SIZE;
  const uint teams = (uint)get_local_size(0) / WARP_SIZE;
  const uint tiles = (layer.rows + TILE_ROWS - 1) / TILE_ROWS;
  const uint runs = (layer.group_outputs + 31) / 32;
  const uint run = (uint)get_group_id(0) / tiles;
  const uint first_row = (uint)get_group_id(0) % tiles * TILE_ROWS;
  const uint first_pixel = run / runs * layer.rows;
  const uint column = run % runs * 32 + lane / 4 * 4;
  weights += (size_t)run * slices * SLICE_PACKETS + lane;
  output_stages += run / runs * layer.group_outputs + column;
  const OutputChannels channels = load_channels(output_stages, layer.group_outputs - column, y, column, layer);
  uint starts[FRAGMENTS];
  UNROLL for (int f = 0; f < FRAGMENTS; ++f) starts[f] =
      (first_pixel + min(first_row + 8 * f + lane / 4, layer.rows - 1)) * layer.depth;

  uint4 sums[2 * FRAGMENTS];
  UNROLL for (int i = 0; i < 2 * FRAGMENTS; ++i) sums[i] = item < WARP_SIZE ? initial_sums(output_stages) : 0;
  const uint steps = layer.depth % 16 == 0 && is_aligned(x, TYPE, 16, 0) ? layer.depth / (64 * STEP) : 0;
  NO_UNROLL for (uint turn = item / WARP_SIZE; turn < steps; turn += teams)
      add_step(sums, x, starts, weights, staggered_step(turn, steps, run) * STEP, STEP, true, layer);
  // The rest goes first to the last teams, which have had the fewest steps.
  NO_UNROLL for (uint slice = steps * STEP + teams - 1 - item / WARP_SIZE; slice < slices; slice += teams)
      add_step(sums, x, starts, weights, slice, 1, false, layer);

  UNROLL for (int i = 0; i < 2 * FRAGMENTS; ++i) scratch[i * get_local_size(0) + item] = sums[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  NO_UNROLL for (uint i = item / WARP_SIZE; i < 2 * FRAGMENTS; i += teams) {
    uint4 total = 0;
    UNROLL_LOADS for (uint team = 0; team < teams; ++team) total += scratch[(i * teams + team) * WARP_SIZE + lane];
    const uint row = first_row + i / 2 * 8 + lane % 4 * 2 + i % 2;
    if (row < layer.rows && column < layer.group_outputs)
      store_results(y, (first_pixel + row) * layer.group_outputs + column, total, &channels, layer);
  }
}
