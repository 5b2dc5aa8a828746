// matmul and conv2d by tiles. A row is a pixel's window, gathered slice by slice into local memory.
// Options: TEAMS_DOWN by TEAMS_ACROSS teams in a group; FRAGMENTS for each team; STAGES, the slices held at once;
// RAGGED if most quads lie within one tap, though at any alignment.
#include "product_fragments.cl"

#define ITEMS (32 * TEAMS_DOWN * TEAMS_ACROSS)
#define TILE_ROWS (8 * FRAGMENTS * TEAMS_DOWN)
#define TILE_COLUMNS (32 * TEAMS_ACROSS)
#define INPUT_QUADS (4 * TILE_ROWS)
#define WEIGHT_QUADS (4 * TILE_COLUMNS)
#define WINDOWS (INPUT_QUADS / ITEMS)
#define QUAD (16 / SIZE_OF(TYPE))

// A place along the depth. Past the end, `i` is the window's height or more.
typedef struct {
  uint i, j, channel;
} Term;

INLINE Term advanced(Term term, uint count, Layer layer) {
  for (term.channel += count; term.channel >= layer.group_inputs; term.channel -= layer.group_inputs) {
    term.j = term.j + 1 == layer.x.taps ? 0 : term.j + 1;
    term.i += term.j == 0;
  }
  return term;
}

// Copies a whole quad of each window, or one element, as `count` says.
INLINE void gather(Input x, const Window* windows, Term term, Layer layer, local uchar* to, int count) {
  const uint offset = tap_offset(term.i, term.j, layer) + term.channel;
  const bool in_depth = term.i < layer.y.taps;
  const uint filler = in_depth ? PADDING_WORD(layer) : 0;
  UNROLL for (int i = 0; i < WINDOWS; ++i, to += 16 * ITEMS) {
    const bool inside = in_depth && has_tap(windows[i], term.i, term.j, layer);
    const uint index = windows[i].first + offset;
    if (count == 1) {
      const uint bits = inside ? load_bits(x, TYPE, index) : filler;
      if (QUANTIZED) *to = (uchar)bits;
      if (!QUANTIZED) *(local uint*)to = bits;
    } else if (inside) {
      begin_copy((local uint4*)to, (global const uint4*)(x + (size_t)index * SIZE_OF(TYPE)));
    } else {
      *(local uint4*)to = filler;
    }
  }
}

// Copies a quad of each window that lies within one tap, at any alignment.
INLINE void gather_ragged(Input x, const Window* windows, Term term, Layer layer, local uint4* to) {
  const uint offset = tap_offset(term.i, term.j, layer) + term.channel;
  const bool in_depth = term.i < layer.y.taps;
  UNROLL for (int i = 0; i < WINDOWS; ++i, to += ITEMS) {
    const Input from = x + (size_t)(windows[i].first + offset) * SIZE_OF(TYPE);
    if (!in_depth || !has_tap(windows[i], term.i, term.j, layer)) {
      *to = in_depth ? PADDING_WORD(layer) : 0;
    } else if (QUANTIZED) {
      *to = as_uint4(vload16(0, from));
    } else {
      UNROLL for (int k = 0; k < 4; ++k) begin_word_copy((local uint*)to + k, (global const uint*)from + k);
    }
  }
}

INLINE void fetch_slice(Input x, const Window* windows, Term term, global const uint4* weights, Layer layer,
                        local uint4* to) {
  UNROLL for (int i = 0; i < WEIGHT_QUADS; i += ITEMS) begin_copy(to + INPUT_QUADS + i, weights + i);
  if (layer.group_inputs % QUAD == 0 && is_aligned(x, TYPE, QUAD, 0)) {
    gather(x, windows, term, layer, (local uchar*)to, QUAD);
    return;
  }
#if RAGGED
  if (term.channel + QUAD <= layer.group_inputs) {
    gather_ragged(x, windows, term, layer, to);
    return;
  }
#endif
  _Pragma("unroll 1") for (int byte = 0; byte < 16; byte += SIZE_OF(TYPE), term = advanced(term, 1, layer)) {
    gather(x, windows, term, layer, (local uchar*)to + byte, 1);
  }
}

// The weights are [matrix, tile, slice, team across], and each of those as product_fragments.cl says.
kernel void tiled(INPUT(x), OUTPUT(y), Layer layer, global const Stage* stages, global const uint4* weights,
                  int slices) {
  local uint4 ring[STAGES][INPUT_QUADS + WEIGHT_QUADS];
  OPEN(x);
  OPEN(y);
  const uint item = get_local_id(0);
  const uint tile = get_group_id(0);
  const uint rows = layer.rows;
  const uint tiles_across = (layer.group_outputs + TILE_COLUMNS - 1) / TILE_COLUMNS;
  const uint tiles_down = (rows + TILE_ROWS - 1) / TILE_ROWS;
  const uint matrix = tile / tiles_across / tiles_down;
  const uint group = matrix % layer.groups;
  const uint first_pixel = matrix / layer.groups * rows;
  const uint first_row = tile / tiles_across % tiles_down * TILE_ROWS;

  Window windows[WINDOWS];
  UNROLL for (int i = 0; i < WINDOWS; ++i) {
    const uint row = first_row + (item + i * ITEMS) / 4;
    windows[i] = window_of(first_pixel + row, group, layer);
    if (row >= rows) windows[i].top = layer.y.in;  // All padding.
  }
  Term term = {0, 0, 0};
  term = advanced(term, item % 4 * QUAD, layer);
  weights += (size_t)(matrix * tiles_across + tile % tiles_across) * slices * WEIGHT_QUADS + item;

  const uint member = item % 32;
  const uint team_row = item / 32 / TEAMS_ACROSS * 8 * FRAGMENTS;
  const uint team_column = item / 32 % TEAMS_ACROSS * 32;
  const uint column = tile % tiles_across * TILE_COLUMNS + team_column + member / 4 * 4;
  stages += matrix * layer.group_outputs + column;
  Sum4 sums[2 * FRAGMENTS];
  UNROLL for (int i = 0; i < 2 * FRAGMENTS; ++i) sums[i] = starts_of(stages);

  // The first rounds only fetch.
  for (int next = 0; next < slices + STAGES - 1; ++next) {
    await_copies();
    barrier(CLK_LOCAL_MEM_FENCE);
    if (next < slices) fetch_slice(x, windows, term, weights, layer, ring[(uint)next % STAGES] + item);
    end_batch_of_copies();
    term = advanced(term, 4 * QUAD, layer);
    weights += WEIGHT_QUADS;
    if (next >= STAGES - 1) {
      local const uint4* slice = ring[(uint)(next + 1) % STAGES];
      add_slice(sums, slice + 4 * team_row, slice + INPUT_QUADS + 4 * team_column, member, layer.weight_zero);
    }
  }

  if (column >= layer.group_outputs) return;
  const uint channel = group * layer.group_outputs + column;
  const Channels channels = load_channels(stages, layer.group_outputs - column, y, channel, layer);
  UNROLL for (int i = 0; i < 2 * FRAGMENTS; ++i) {
    const uint row = first_row + team_row + i / 2 * 8 + member % 4 * 2 + i % 2;
    const uint index = (first_pixel + row) * layer.groups * layer.group_outputs + channel;
    if (row < rows) store_results(y, index, sums[i], &channels, layer);
  }
}
