// reduce for short contiguous lines, one to each output. A work-group caches its lines in local memory, and each
// work-item reduces some. Lines have at most 128 elements, and those of a sum 64, which need no compensation. Part of
// reduce_groups.cl.
#pragma once

#define TILE_BATCH 4

#include "line_tiles.cl"
#include "reduce_bytes.cl"

INLINE Accumulator reduce_short_line(local const Element* elements, ReduceTask t) {
  if (USES_BYTES) {
    uint total = 0;  // A sum of unsigned bytes, or the largest key.
    UNROLL_LOADS for (uint i = 0; i < t.length; ++i) {
      const uint byte = unsigned_bytes(elements[i], t) & 0xFF;
      total = SUMS_BYTES ? total + byte : max(total, byte * 256 + (255 - i));
    }
    return SUMS_BYTES ? accumulator_of_bytes(total, t.length, 0, t)
                      : accumulator_of_bytes(total >> 8, 1, key_order(total), t);
  }
  Accumulator total = empty_accumulator();
  UNROLL_LOADS for (uint i = 0; i < t.length; ++i) {
    const Packet element = {{elements[i]}};
    total = accumulate(total, element, 0, i, t);
  }
  return total;
}

kernel void short_lines(INPUT(x), OUTPUT(y), ReduceTask t, uint tile_lines, local uint4* tile) {
  OPEN(x);
  OPEN(y);
  const TileRange range = tile_range(t.outputs, t.length, tile_lines);
  load_tile(tile, x, range, t.outputs * t.length);

  NO_UNROLL for (uint line = get_local_id(0); line < range.lines; line += get_local_size(0)) {
    const Accumulator total = reduce_short_line(line_in_tile(tile, range, line, t.length), t);
    store_bits(y, OUT_TYPE, range.first_line + line, finish(total, t));
  }
}
