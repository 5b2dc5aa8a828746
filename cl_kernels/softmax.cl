// The softmax kernels that give each line to one work-item.
//
// Build options: those of softmax_forms.cl. With HELD, the line's length rounded up to a multiple of 8, the program has
// `short_lines`; without it, `line_per_item`.
#include "softmax_forms.cl"

#ifndef HELD

// Any length and stride. It needs no barrier, which makes it the default on a CPU.
kernel void line_per_item(INPUT(x), OUTPUT(y), SoftmaxTask s, ExpTable table) {
  OPEN(x);
  OPEN(y);
  if (get_global_id(0) < s.lines) softmax_of_line(x, y, line_start(s, get_global_id(0)), s, table);
}

#else

#define TILE_PACKETS ((HELD * SIZE_OF(TYPE) + 15) / 16)
#include "line_tiles.cl"

// A line has at least HELD - 7 elements, so only the last seven need a test at run time.
INLINE bool is_in_line(int i, SoftmaxTask s) { return i < HELD - 7 || i < s.length; }

// Short contiguous lines, which pass through a tile in local memory.
kernel void short_lines(INPUT(x), OUTPUT(y), SoftmaxTask s, ExpTable table, local uint4* tile) {
  OPEN(x);
  OPEN(y);
  const TileRange range = tile_range(s.lines, s.length);
  load_tile(tile, x, range, s.length);

  local Element* line = (local Element*)tile + (uint)get_local_id(0) * s.length;
  float held[HELD];
  UNROLL for (int i = 0; i < HELD; ++i) held[i] = is_in_line(i, s) ? logit_of(line[i]) : -INFINITY;
  const Factor factor = factor_of(make_terms(held, peak_of(held), s, table), s);
  UNROLL for (int i = 0; i < HELD; ++i) {
    if (is_in_line(i, s)) line[i] = (Element)result_of(held[i], factor, s);
  }

  store_tile(y, tile, range);
}

#endif
