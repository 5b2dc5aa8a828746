// reduce for short contiguous lines, one to each output. A work-group caches its lines in local memory, and each
// work-item reduces one. Lines have at most 64 elements, so sums need no compensation. Part of reduce_groups.cl.
#pragma once

#include "line_tiles.cl"
#include "reduce_forms.cl"

kernel void short_lines(INPUT(x), OUTPUT(y), ReduceTask t, local uint4* tile) {
  OPEN(x);
  OPEN(y);
  load_tile(tile, x, tile_range(t.outputs, t.length), t.length);
  if (get_global_id(0) >= t.outputs) return;

  const uint start = (uint)get_local_id(0) * t.length;
  Accumulator total = empty_accumulator();
  UNROLL_LOADS for (uint i = 0; i < t.length; ++i) {
    const Packet element = {{((local const Element*)tile)[start + i]}};
    total = accumulate(total, element, 0, i, t);
  }
  store_bits(y, OUT_TYPE, get_global_id(0), finish(total, t));
}
