// The softmax kernels that take a line an element at a time.
//
// Build options: those of softmax_forms.cl. Without HELD the program has `line_per_item`. With it, it has
// `short_lines`, and also needs TEAM, the work-items that share a line, and the option of line_tiles.cl.
#include "softmax_forms.cl"

#ifndef HELD

// Any length and stride. It needs no barrier, which makes it the default on a CPU.
kernel void line_per_item(INPUT(x), OUTPUT(y), SoftmaxTask s, ExpTable table) {
  OPEN(x);
  OPEN(y);
  if (get_global_id(0) < s.lines) softmax_of_line(x, y, line_start(s, get_global_id(0)), s, table);
}

#else

#include "line_tiles.cl"

// Short contiguous lines, which pass through a tile in local memory. `tile_lines` is a multiple of the group's teams.
// A warp's teams take lines that are `spacing` apart, a power of two, and as many warps fill the gaps.
kernel void short_lines(INPUT(x), OUTPUT(y), SoftmaxTask s, ExpTable table, uint tile_lines, uint spacing,
                        local uint4* tile, local uint* scratch) {
  OPEN(x);
  OPEN(y);
  const TileRange range = tile_range(s.lines, s.length, tile_lines);
  load_tile(tile, x, range, s.lines * s.length);

  const uint member = (uint)get_local_id(0) % TEAM;
  const uint count = (s.length - member + TEAM - 1) / TEAM;
  const uint warp = (uint)get_local_id(0) / WARP_SIZE;
  const uint line = (warp & -spacing) * (WARP_SIZE / TEAM) + (warp & (spacing - 1)) +
                    (uint)get_local_id(0) % WARP_SIZE / TEAM * spacing;
  // A team past the last line works on spare room in the tile, since it must reach the barriers.
  NO_UNROLL for (uint first = 0; first < range.lines; first += (uint)get_local_size(0) / TEAM) {
    local Element* own = line_in_tile(tile, range, first + line, s.length) + member;
    float held[HELD];
    UNROLL for (int i = 0; i < HELD; ++i) held[i] = is_held(i, count) ? logit_of(own[i * TEAM]) : -INFINITY;
    const float peak = TEAM == 1 ? peak_of(held) : team_peak(peak_of(held), TEAM, scratch);
    const float total = make_terms(held, peak, s, table);
    const Factor factor = factor_of(TEAM == 1 ? total : team_total(total, TEAM, scratch), s);
    UNROLL for (int i = 0; i < HELD; ++i) {
      if (is_held(i, count)) own[i * TEAM] = (Element)result_of(held[i], factor, s);
    }
  }

  store_tile(y, tile, range);
}

#endif
