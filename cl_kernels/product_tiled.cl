// matmul and conv2d as a tiled matrix product (an implicit GEMM). product.cl and product_fragments.cl define the terms.
//
// A work-group computes one tile of the output, with its accumulators in registers. It steps through the depth a slice
// at a time: it gathers the slice of each row's window, and of the weights, into local memory, and its warps multiply
// them. Later slices are loaded into a ring of buffers while the current one is multiplied.
//
// Build options: that of product.cl, and
//   WARPS_DOWN, WARPS_ACROSS  the grid of warps in a work-group
//   FRAGMENTS                 fragments of each warp
//   PIPELINE_DEPTH            buffers in the ring, at least 2
//   STREAMED                  the layer and the tiling suit product_stream.cl
//   WARPGROUPS                they suit product_warpgroups.cl
//   RAGGED                    a tap's channels are not whole packets, but most packets still lie within one tap

#include "copies.cl"
#include "product_fragments.cl"

#define ITEMS (WARP_SIZE * WARPS_DOWN * WARPS_ACROSS)
#define TILE_ROWS (8 * FRAGMENTS * WARPS_DOWN)
#define TILE_COLUMNS (32 * WARPS_ACROSS)
// The packets of one slice of a tile.
#define INPUT_PACKETS (4 * TILE_ROWS)
#define WEIGHT_PACKETS (4 * TILE_COLUMNS)
// A work-item loads the same packet of the slice for this many rows.
#define WINDOWS_PER_ITEM (INPUT_PACKETS / ITEMS)
#define WIDTH (16 / SIZE_OF(TYPE))

#if STREAMED
#include "product_stream.cl"
#if 2 * INPUT_STEPS * INPUT_PACKETS > PIPELINE_DEPTH * (INPUT_PACKETS + WEIGHT_PACKETS)
#error "the ring of buffers is too small for product_stream.cl"
#endif
#endif

#if WARPGROUPS
#include "product_warpgroups.cl"
#endif

// A position along the depth: the tap in row `i` and column `j` of the window, and an input channel. Past the end of
// the depth, `i` is at least the window's height.
typedef struct {
  uint i, j, channel;
} DepthPosition;

INLINE DepthPosition advance(DepthPosition position, uint count, Layer layer) {
  for (position.channel += count; position.channel >= layer.group_inputs; position.channel -= layer.group_inputs) {
    position.j = position.j + 1 == layer.x.taps ? 0 : position.j + 1;
    position.i += position.j == 0;
  }
  return position;
}

// Copies `count` elements of each window to local memory. `count` is 1, or WIDTH for an aligned packet within one tap.
// Padding is filled with real 0, and positions past the depth with zero bits, which add nothing to a sum.
INLINE void gather(Input x, const Window* windows, DepthPosition position, Layer layer, local uchar* to, int count) {
  const uint offset = tap_offset(position.i, position.j, layer) + position.channel;
  const bool in_depth = position.i < layer.y.taps;
  const uint filler = in_depth ? PADDING_WORD(layer) : 0;
  UNROLL for (int i = 0; i < WINDOWS_PER_ITEM; ++i, to += 16 * ITEMS) {
    const bool inside = in_depth && has_tap(windows[i], position.i, position.j, layer);
    const uint index = windows[i].first + offset;
    if (count == 1) {
      const uint bits = inside ? load_bits(x, TYPE, index) : filler;
      if (SIZE_OF(TYPE) == 1) *to = (uchar)bits;
      if (SIZE_OF(TYPE) == 2) *(local ushort*)to = (ushort)bits;
      if (SIZE_OF(TYPE) == 4) *(local uint*)to = bits;
    } else if (inside) {
      begin_copy((local uint4*)to, (global const uint4*)(x + (size_t)index * SIZE_OF(TYPE)));
    } else {
      *(local uint4*)to = filler;
    }
  }
}

// The same, for a packet that lies within one tap but need not be aligned.
INLINE void gather_ragged(Input x, const Window* windows, DepthPosition position, Layer layer, local uint4* to) {
  const uint offset = tap_offset(position.i, position.j, layer) + position.channel;
  const bool in_depth = position.i < layer.y.taps;
  UNROLL for (int i = 0; i < WINDOWS_PER_ITEM; ++i, to += ITEMS) {
    const Input from = x + (size_t)(windows[i].first + offset) * SIZE_OF(TYPE);
    if (!in_depth || !has_tap(windows[i], position.i, position.j, layer)) {
      *to = in_depth ? PADDING_WORD(layer) : 0;
    } else if (QUANTIZED) {
      *to = as_uint4(vload16(0, from));
    } else if (SIZE_OF(TYPE) == 2) {
      *to = as_uint4(vload8(0, (global const ushort*)from));
    } else {
      UNROLL for (int k = 0; k < 4; ++k) begin_word_copy((local uint*)to + k, (global const uint*)from + k);
    }
  }
}

// Starts loading this work-item's share of one slice, by the widest copies that the layer allows.
INLINE void load_slice(Input x, const Window* windows, DepthPosition position, global const uint4* weights, Layer layer,
                       local uint4* to) {
  UNROLL for (int i = 0; i < WEIGHT_PACKETS; i += ITEMS) begin_copy(to + INPUT_PACKETS + i, weights + i);
  if (layer.group_inputs % WIDTH == 0 && is_aligned(x, TYPE, WIDTH, 0)) {
    gather(x, windows, position, layer, (local uchar*)to, WIDTH);
    return;
  }
#if RAGGED
  if (position.channel + WIDTH <= layer.group_inputs) {
    gather_ragged(x, windows, position, layer, to);
    return;
  }
#endif
  NO_UNROLL for (int byte = 0; byte < 16; byte += SIZE_OF(TYPE), position = advance(position, 1, layer)) {
    gather(x, windows, position, layer, (local uchar*)to + byte, 1);
  }
}

// The part of the output that a work-group computes.
typedef struct {
  uint group;                    // Of channels.
  uint matrix;                   // Counts through the groups of all sets of weights.
  uint first_pixel;              // Of that matrix.
  uint first_row, first_column;  // Within the matrix.
  uint weight_tile;              // Its index in the packed weights.
} Tile;

// Where this work-item's warp starts within the tile.
INLINE uint warp_row(void) { return (uint)get_local_id(0) / WARP_SIZE / WARPS_ACROSS * 8 * FRAGMENTS; }
INLINE uint warp_column(void) { return (uint)get_local_id(0) / WARP_SIZE % WARPS_ACROSS * 32; }

// The tiles down a band. Those that run at once then share few enough rows and columns for the cache to hold them.
#define BAND 16

// From the slowest to the fastest, work-groups count: matrix, band, tile across, tile down the band.
INLINE Tile locate_tile(Layer layer) {
  const uint index = get_group_id(0);
  const uint tiles_across = (layer.group_outputs + TILE_COLUMNS - 1) / TILE_COLUMNS;
  const uint tiles_down = (layer.rows + TILE_ROWS - 1) / TILE_ROWS;
  Tile tile;
  tile.matrix = index / tiles_across / tiles_down;
  tile.group = tile.matrix % layer.groups;
  tile.first_pixel = tile.matrix / layer.groups * layer.rows;
  const uint in_matrix = index - tile.matrix * tiles_across * tiles_down;
  const uint above = in_matrix / (BAND * tiles_across) * BAND;
  const uint in_band = in_matrix - above * tiles_across;
  const uint height = min(tiles_down - above, (uint)BAND);
  tile.first_row = (above + in_band % height) * TILE_ROWS;
  tile.first_column = in_band / height * TILE_COLUMNS;
  tile.weight_tile = tile.matrix * tiles_across + in_band / height;
  return tile;
}

// Four consecutive work-items load the four packets of a row's slice. Rows past the last, which are not stored, start
// again from the first: many reads of one address would queue in the L2 cache.
INLINE uint row_to_load(Tile tile, int window, Layer layer) {
  const uint row = tile.first_row + ((uint)get_local_id(0) + window * ITEMS) / 4;
  return row < layer.rows ? row : row % layer.rows;
}

INLINE void locate_windows(Window* windows, Tile tile, Layer layer) {
  UNROLL for (int i = 0; i < WINDOWS_PER_ITEM; ++i) windows[i] =
      window_of(tile.first_pixel + row_to_load(tile, i, layer), tile.group, layer);
}

// Stores this work-item's accumulators: four columns from `column` on, in two rows of each fragment from `first_row`
// on.
INLINE void store_sums(Output y, const Sum4* sums, global const OutputStage* output_stages, Tile tile, uint first_row,
                       uint column, Layer layer) {
  if (column >= layer.group_outputs) return;
  const uint channel = tile.group * layer.group_outputs + column;
  const OutputChannels channels = load_channels(output_stages, layer.group_outputs - column, y, channel, layer);
  const uint row_length = layer.groups * layer.group_outputs;
  const uint first = (tile.first_pixel + first_row) * row_length + channel;
  // Two loops, so that the usual one is short and has no branches.
  if (channels.fast_store) {
    UNROLL for (int i = 0; i < 2 * FRAGMENTS; ++i) {
      const uint row = i / 2 * 8 + i % 2;
      store_results_fast(y, first + row * row_length, sums[i], &channels, layer, first_row + row < layer.rows);
    }
    return;
  }
  UNROLL for (int i = 0; i < 2 * FRAGMENTS; ++i) {
    const uint row = i / 2 * 8 + i % 2;
    if (first_row + row < layer.rows) store_results_singly(y, first + row * row_length, sums[i], &channels, layer);
  }
}

// The packets of one slice in local memory.
#define SLICE_PACKETS (INPUT_PACKETS + WEIGHT_PACKETS)

// Each round starts loading slice `next`, and multiplies the slice that was started PIPELINE_DEPTH - 1 rounds ago. The
// barrier shows that slice to all warps, and frees the buffer that the round before multiplied.
INLINE void add_slices(Sum4* sums, Input x, global const uint4* weights, int slices, Tile tile, Layer layer,
                       local uint4* buffers) {
  const uint item = get_local_id(0);
  Window windows[WINDOWS_PER_ITEM];
  locate_windows(windows, tile, layer);
  DepthPosition position = {0, 0, 0};
  position = advance(position, item % 4 * WIDTH, layer);
  weights += item;
  for (int next = 0; next < slices + PIPELINE_DEPTH - 1; ++next) {
    WAIT_FOR_COPIES(PIPELINE_DEPTH - 2);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (next < slices) {
      load_slice(x, windows, position, weights, layer, buffers + (uint)next % PIPELINE_DEPTH * SLICE_PACKETS + item);
    }
    commit_copies();
    position = advance(position, 4 * WIDTH, layer);
    weights += WEIGHT_PACKETS;
    if (next >= PIPELINE_DEPTH - 1) {
      local const uint4* slice = buffers + (uint)(next + 1) % PIPELINE_DEPTH * SLICE_PACKETS;
      add_slice(sums, slice + 4 * warp_row(), slice + INPUT_PACKETS + 4 * warp_column(), item % WARP_SIZE,
                layer.weight_zero);
    }
  }
}

#if WARPGROUPS
// For a plain matrix of aligned packets, where a window is a row. It takes a tenth of load_slice's instructions.
INLINE void load_plain_slice(Input x, const Window* windows, uint channel, global const uint4* weights, Layer layer,
                             local uint4* to) {
  UNROLL for (int i = 0; i < WEIGHT_PACKETS; i += ITEMS) begin_copy(to + INPUT_PACKETS + i, weights + i);
  UNROLL for (int i = 0; i < WINDOWS_PER_ITEM; ++i) {
    const Input from = x + (size_t)(windows[i].first + channel) * SIZE_OF(TYPE);
    begin_copy_or_zeros(channel < layer.depth, to + i * ITEMS, (global const uint4*)from);
  }
}

// As add_slices, but the buffer that a round fills is that of two rounds ago, since the last one's products are still
// in flight. `plain` must be a compile-time constant.
INLINE void add_warpgroup_slices(WarpgroupSums* sums, Input x, global const uint4* weights, int slices, Tile tile,
                                 Layer layer, local uint4* buffers, bool plain) {
  const uint place = swizzled(get_local_id(0));
  const int lead = PIPELINE_DEPTH - 2;
  Window windows[WINDOWS_PER_ITEM];
  locate_windows(windows, tile, layer);
  DepthPosition position = {0, 0, (uint)get_local_id(0) % 4 * WIDTH};
  if (!plain) position = advance(position, 0, layer);
  weights += place;
  NO_UNROLL for (int next = 0; next < slices + lead; ++next) {
    if (next >= lead) {
      WAIT_FOR_COPIES(PIPELINE_DEPTH - 3);
      show_to_products();
      WAIT_FOR_PRODUCTS(1);
      barrier(CLK_LOCAL_MEM_FENCE);
      local const uint4* slice = buffers + (uint)(next - lead) % PIPELINE_DEPTH * SLICE_PACKETS;
      begin_slice(sums, slice, slice + INPUT_PACKETS);
    }
    local uint4* to = buffers + (uint)next % PIPELINE_DEPTH * SLICE_PACKETS + place;
    if (next < slices && plain) load_plain_slice(x, windows, position.channel, weights, layer, to);
    if (next < slices && !plain) load_slice(x, windows, position, weights, layer, to);
    commit_copies();
    position.channel += 4 * WIDTH;
    if (!plain) position = advance(position, 0, layer);
    weights += WEIGHT_PACKETS;
  }
  finish_slices(sums);
}
#endif

#if STREAMED
INLINE Stream stream_of(Input x, global const uint4* weights, int slices, Tile tile, Layer layer) {
  const uint item = get_local_id(0);
  const uint packets = layer.depth / WIDTH;
  Stream stream = {.packets_left = sub_sat(packets, item % 4),
                   .weights = weights + 4 * warp_column() + item % WARP_SIZE,
                   .slices = slices};
  UNROLL for (int i = 0; i < WINDOWS_PER_ITEM; ++i) {
    const uint row = row_to_load(tile, i, layer);
    stream.rows[i] = (global const uint4*)x + ((tile.first_pixel + row) * packets + item % 4);
  }
  return stream;
}
#endif

// The weights come from pack_tiles. The work-group must have exactly ITEMS work-items.
kernel void tiled(INPUT(x), OUTPUT(y), Layer layer, global const OutputStage* output_stages,
                  global const uint4* weights, int slices) {
  local uint4 buffers[PIPELINE_DEPTH * SLICE_PACKETS] __attribute__((aligned(WARPGROUPS ? 512 : 16)));
  OPEN(x);
  OPEN(y);
  const Tile tile = locate_tile(layer);
  weights += (size_t)tile.weight_tile * slices * WEIGHT_PACKETS;

  const uint warp_lane = (uint)get_local_id(0) % WARP_SIZE;
  const uint column = tile.first_column + warp_column() + warp_lane / 4 * 4;
  output_stages += tile.matrix * layer.group_outputs + column;
  Sum4 sums[2 * FRAGMENTS];
  UNROLL for (int i = 0; i < 2 * FRAGMENTS; ++i) sums[i] = initial_sums(output_stages);

  const bool streamed = STREAMED && is_aligned(x, TYPE, WIDTH, 0);
#if STREAMED
  if (streamed) add_stream(sums, stream_of(x, weights, slices, tile, layer), buffers);
#endif
#if WARPGROUPS
  widen_target();
  WarpgroupSums own;
  start_sums(&own, sums[0]);
  if (layer.pointwise && layer.depth % WIDTH == 0 && is_aligned(x, TYPE, WIDTH, 0)) {
    add_warpgroup_slices(&own, x, weights, slices, tile, layer, buffers, true);
  } else {
    add_warpgroup_slices(&own, x, weights, slices, tile, layer, buffers, false);
  }
  UNROLL for (int i = 0; i < 2 * FRAGMENTS; ++i) sums[i] = sums_of_row(&own, i);
#else
  if (!streamed) add_slices(sums, x, weights, slices, tile, layer, buffers);
#endif

  store_sums(y, sums, output_stages, tile, tile.first_row + warp_row() + warp_lane % 4 * 2, column, layer);
}
