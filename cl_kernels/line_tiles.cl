// Caches short contiguous lines in local memory, for the `short_lines` kernels of softmax and reduce.
//
// Such lines are not whole packets, or are too short to share. So the work-group moves a run of lines, a tile, in
// aligned packets, and its work-items then take single elements from local memory.
//
// Build options: TYPE; TILE_BATCH, the packets that a work-item loads at once. A tile needs room for the packets that
// its lines touch.
#pragma once

#include "packets.cl"

#define TILE_WIDTH (16 / SIZE_OF(TYPE))

// An element's bits.
#if SIZE_OF(TYPE) == 1
typedef uchar Element;
#elif SIZE_OF(TYPE) == 2
typedef ushort Element;
#elif SIZE_OF(TYPE) == 4
typedef uint Element;
#else
#error "line_tiles.cl takes elements of 1, 2 or 4 bytes"
#endif

// A work-group's lines, which are the elements [begin, end). The tile starts at `origin`, on a packet of the tensor.
typedef struct {
  uint first_line, lines;
  uint origin, begin, end;
} TileRange;

INLINE TileRange tile_range(uint all_lines, uint length, uint tile_lines) {
  TileRange range;
  range.first_line = get_group_id(0) * tile_lines;
  range.lines = min(tile_lines, all_lines - range.first_line);
  range.begin = range.first_line * length;
  range.end = range.begin + range.lines * length;
  range.origin = range.begin / TILE_WIDTH * TILE_WIDTH;
  return range;
}

INLINE local Element* line_in_tile(local uint4* tile, TileRange range, uint line, uint length) {
  return (local Element*)tile + (range.begin - range.origin + line * length);
}

// `elements` is the tensor's size. It ends with a barrier, so every work-item of the group must call it.
INLINE void load_tile(local uint4* tile, Input x, TileRange range, uint elements) {
  const uint items = get_local_size(0);
  // The packets that can be loaded with no test of their own. At most one is left, unless x is not aligned.
  const uint whole =
      is_aligned(x, TYPE, TILE_WIDTH, 0) ? (min(range.end + TILE_WIDTH - 1, elements) - range.origin) / TILE_WIDTH : 0;
  global const uint4* from = (global const uint4*)(x + (size_t)range.origin * SIZE_OF(TYPE));
  NO_UNROLL for (uint first = get_local_id(0); first < whole; first += TILE_BATCH * items) {
    uint4 words[TILE_BATCH];
    UNROLL for (int k = 0; k < TILE_BATCH; ++k) words[k] = from[min(first + k * items, whole - 1)];
    UNROLL for (int k = 0; k < TILE_BATCH; ++k) {
      if (first + k * items < whole) tile[first + k * items] = words[k];
    }
  }
  NO_UNROLL for (uint i = whole * TILE_WIDTH + get_local_id(0); range.origin + i < range.end; i += items) {
    ((local Element*)tile)[i] = (Element)load_bits(x, TYPE, range.origin + i);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}

// Starts with a barrier, so every work-item of the group must call it.
INLINE void store_tile(Output y, local const uint4* tile, TileRange range) {
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint items = get_local_size(0);
  const uint begin = range.begin - range.origin;
  const uint end = range.end - range.origin;
  y += (size_t)range.origin * SIZE_OF(TYPE);
  // Whole packets, and then single elements before and after them.
  const uint first = begin > 0;
  const uint last = is_aligned(y, TYPE, TILE_WIDTH, 0) ? max(end / TILE_WIDTH, first) : first;
  NO_UNROLL for (uint p = first + get_local_id(0); p < last; p += items)((global uint4*)y)[p] = tile[p];
  const uint stored = (last - first) * TILE_WIDTH;
  NO_UNROLL for (uint i = begin + get_local_id(0); i + stored < end; i += items) {
    const uint at = i < first * TILE_WIDTH ? i : i + stored;
    store_bits(y, TYPE, at, ((local const Element*)tile)[at]);
  }
}
