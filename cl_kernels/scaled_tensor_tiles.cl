// matmul of many rows on tensor cores. A work-group computes a tile of rows, and each of its warps a panel of that. The
// activations, which spread_rows has laid out, pass through a ring of buffers in local memory. No warp shares its
// weights, so those go straight into registers, ahead of their use.
//
// Build options: those of scaled_fragments.cl; WARPS, the panels of a work-group; OUT_TYPE; WARPGROUPS, 1 for
// scaled_warpgroups.cl.
#include "copies.cl"
#include "scaled_fragments.cl"

// The packets of one slice of a tile.
#define SLICE_PACKETS (FRAGMENTS * PARTS * WARP_SIZE)
// The slices in a buffer.
#define STEP (!WARPGROUPS ? 1 : PARTS > 1 ? 2 : 4)
#define BUFFERS ((WARPGROUPS ? 96 : 40) * 1024 / 16 / (STEP * SLICE_PACKETS))
// Of the four columns that scaled_fragments.cl gives a lane, those that it computes.
#define OWN_COLUMNS (WARPGROUPS ? 2 : 4)

// Lays out the activations as [set][tile][slice][fragment][part][word][lane]. Rows past the last repeat it.
kernel void spread_rows(INPUT(x), ScaledLayer layer, uint count, global uint* spread) {
  OPEN(x);
  if (get_global_id(0) >= count) return;
  const uint lane = (uint)get_global_id(0) % WARP_SIZE;
  const uint slice = (uint)get_global_id(0) / WARP_SIZE % layer.slices;
  const uint fragment = (uint)get_global_id(0) / WARP_SIZE / layer.slices % FRAGMENTS;
  const uint tile = (uint)get_global_id(0) / WARP_SIZE / layer.slices / FRAGMENTS;
  const uint tiles = tiles_in_set(layer, TILE_ROWS);
  const Rows rows = rows_of_tile(layer, tile / tiles, tile % tiles, TILE_ROWS);
  const Fragment found =
      load_fragment(x, (rows.first + min(8 * fragment + lane / 4, rows.count - 1)) * layer.depth, slice, layer, false);
  spread += (((size_t)tile * layer.slices + slice) * FRAGMENTS + fragment) * PARTS * 4 * WARP_SIZE + lane;
  UNROLL for (int i = 0; i < 4 * PARTS; ++i) spread[i * WARP_SIZE] = packet_of(found.parts[i / 4]).word[i % 4];
}

typedef struct {
  local uint4* buffers;
  local ulong* gates;
  global const uint4* spread;  // This tile's.
  uint slices;
} Ring;

INLINE local uint4* buffer_of(Ring ring, uint step) { return ring.buffers + step % BUFFERS * STEP * SLICE_PACKETS; }

#if WARPGROUPS
#include "scaled_warpgroups.cl"
#else

typedef struct {
  float of[FRAGMENTS][8];
} Sums;

INLINE float sum_at(const Sums* sums, int fragment, int column, int row) {
  return sums->of[fragment][2 * column + row];
}

INLINE void fill_buffer(Ring ring, uint slice) {
  UNROLL for (int i = 0; i < SLICE_PACKETS; i += WARPS * WARP_SIZE)
      begin_copy_if(slice < ring.slices, buffer_of(ring, slice) + (uint)get_local_id(0) + i,
                    ring.spread + (size_t)slice * SLICE_PACKETS + (uint)get_local_id(0) + i);
  commit_copies();
}

// Each slice prefetches its share of a later block.
INLINE void prefetch_weights(Panel panel, uint slice, uint slices) {
  const uint later = slice + (SLICES == 1 ? 8 : 2 * SLICES);
  const uint byte = panel.column * CACHE_LINE_BYTES;
  if (later < slices && byte < PANEL_BLOCK_BYTES / SLICES)
    prefetch_line(panel.blocks + (size_t)later * (PANEL_BLOCK_BYTES / SLICES) + byte);
}

INLINE void add_buffer(Sums* sums, const Factors* factors, local const uint4* buffer) {
  local const uint4* own = buffer + (uint)get_local_id(0) % WARP_SIZE;
  UNROLL for (int f = 0; f < FRAGMENTS; ++f) {
    Fragment x;
    UNROLL for (int part = 0; part < PARTS; ++part) x.parts[part] =
        load_matrices(own + (f * PARTS + part) * WARP_SIZE, false);
    add_fragment(sums->of[f], factors, x);
  }
}

// Gives the first of the lane's columns that it computed.
INLINE uint add_slices(Sums* sums, Panel panel, Ring ring) {
  StoredSlice weights = fetch_slice(panel, 0);
  UNROLL for (int slice = 0; slice < BUFFERS - 1; ++slice) fill_buffer(ring, slice);
  NO_UNROLL for (uint slice = 0; slice < ring.slices; ++slice) {
    const Factors factors = factors_of(weights, slice % SLICES);
    WAIT_FOR_COPIES(BUFFERS - 2);
    barrier(CLK_LOCAL_MEM_FENCE);
    fill_buffer(ring, slice + BUFFERS - 1);
    weights = fetch_slice(panel, min(slice + 1, ring.slices - 1));
    prefetch_weights(panel, slice, ring.slices);
    add_buffer(sums, &factors, buffer_of(ring, slice));
  }
  return 0;
}

#endif

// `aligned` must be a compile-time constant.
INLINE void store_sums(Output y, Input bias, ScaledLayer layer, Rows rows, uint column, const Sums* sums,
                       bool aligned) {
  float biases[OWN_COLUMNS];
  UNROLL for (int c = 0; c < OWN_COLUMNS; ++c) biases[c] =
      layer.has_bias && column + c < layer.columns ? load_any_float(bias, layer.bias_type, column + c) : 0;
  UNROLL for (int i = 0; i < 2 * FRAGMENTS; ++i) {
    const uint row = i / 2 * 8 + (uint)get_local_id(0) % 4 * 2 + i % 2;
    Packet results = {{0}};
    UNROLL for (int c = 0; c < OWN_COLUMNS; ++c) put_float(
        &results, OUT_TYPE, c, clamp_keeping_nan(sum_at(sums, i / 2, c, i % 2) + biases[c], layer.low, layer.high));
    const uint index = (rows.first + row) * layer.columns + column;
    if (aligned && row < rows.count) store_aligned(y, OUT_TYPE, OWN_COLUMNS, index, results);
    UNROLL for (int c = 0; c < OWN_COLUMNS; ++c) {
      if (!aligned && row < rows.count && column + c < layer.columns)
        store_bits(y, OUT_TYPE, index + c, bits_at(results, OUT_TYPE, c));
    }
  }
}

// From the slowest to the fastest, work-groups count: set, run of panels, tile of rows.
kernel void multiply_tiles(OUTPUT(y), INPUT(bias), ScaledLayer layer, Input packed, global const float* groups,
                           global const uint4* spread) {
  local uint4 buffers[BUFFERS * STEP * SLICE_PACKETS] __attribute__((aligned(128)));
  local ulong gates[2 * BUFFERS];
  OPEN(y);
  OPEN(bias);
  const uint lane = (uint)get_local_id(0) % WARP_SIZE;
  const uint tiles = tiles_in_set(layer, TILE_ROWS);
  const uint runs = (layer.panels + WARPS - 1) / WARPS;
  const uint tile = (uint)get_group_id(0) % tiles;
  const uint set = (uint)get_group_id(0) / tiles / runs;
  const uint panel_in_set = (uint)get_group_id(0) / tiles % runs * WARPS + (uint)get_local_id(0) / WARP_SIZE % WARPS;
  // A warp past the last panel computes that one again, and stores nothing. Slices past the last are fetched likewise.
  const Panel panel = panel_at(layer, packed, groups, set * layer.panels + min(panel_in_set, layer.panels - 1), lane);
  const Ring ring = {buffers, gates, spread + (size_t)(set * tiles + tile) * layer.slices * SLICE_PACKETS,
                     layer.slices};

  Sums sums = {0};
  const uint first_column = add_slices(&sums, panel, ring);

  const Rows rows = rows_of_tile(layer, set, tile, TILE_ROWS);
  const uint column = panel_in_set * PANEL + lane / 4 * 4 + first_column;
  if (column >= layer.columns) return;
  if (layer.columns % OWN_COLUMNS == 0 && is_aligned(y, OUT_TYPE, OWN_COLUMNS, 0)) {
    store_sums(y, bias, layer, rows, column, &sums, true);
  } else {
    store_sums(y, bias, layer, rows, column, &sums, false);
  }
}
