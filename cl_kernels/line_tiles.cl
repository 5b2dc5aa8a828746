// Caches short contiguous lines in local memory, for the `short_lines` kernels of softmax and reduce.
//
// Those kernels give each work-item a line. If it read that line itself, adjacent work-items would be a line apart and
// their accesses would not coalesce. So the work-group moves its lines, a tile, in packets, and each work-item then
// works in local memory.
//
// Needs TYPE. If the line's length is bounded at build time, define TILE_PACKETS first: the packets that each work-item
// loads, all at once. The tile must then have room for all of them, and otherwise for its lines in whole packets.
#pragma once

#include "packets.cl"

#define TILE_WIDTH (16 / SIZE_OF(TYPE))

#ifdef TILE_PACKETS
#define TILE_BATCH TILE_PACKETS
#else
#define TILE_BATCH 1
#endif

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

// The elements [begin, end) of the tensor that a work-group's tile holds.
typedef struct {
  uint begin;
  uint end;
} TileRange;

INLINE TileRange tile_range(uint lines, uint length) {
  const uint items = get_local_size(0);
  const uint begin = get_group_id(0) * items * length;
  const TileRange range = {begin, min(begin + items * length, lines * length)};
  return range;
}

// Loads TILE_BATCH packets, one work-group apart, from packet `first` of the tile on. Elements past its end are 0.
INLINE void load_tile_batch(local uint4* tile, Input x, TileRange range, uint first) {
  const uint items = get_local_size(0);
  Packet packets[TILE_BATCH];
  UNROLL for (int p = 0; p < TILE_BATCH; ++p) {
    packets[p] = load_packet(x, TYPE, TILE_WIDTH, range.begin + TILE_WIDTH * (first + p * items), 0, range.end);
  }
  UNROLL for (int p = 0; p < TILE_BATCH; ++p) {
    tile[first + p * items] = (uint4)(packets[p].word[0], packets[p].word[1], packets[p].word[2], packets[p].word[3]);
  }
}

// Ends with a barrier, so every work-item of the group must call it.
INLINE void load_tile(local uint4* tile, Input x, TileRange range, uint length) {
  const uint item = get_local_id(0);
#ifdef TILE_PACKETS
  load_tile_batch(tile, x, range, item);
#else
  const uint items = get_local_size(0);
  const uint elements = range.end - range.begin;
  // A full, aligned tile is whole packets, so the loop needs no branch and its loads can overlap.
  if (elements == items * length && items >= TILE_WIDTH && is_aligned(x, TYPE, TILE_WIDTH, range.begin)) {
    global const uint4* packets = (global const uint4*)(x + (size_t)range.begin * SIZE_OF(TYPE));
    UNROLL_LOADS for (uint p = item; p < elements / TILE_WIDTH; p += items) tile[p] = packets[p];
  } else {
    for (uint p = item; range.begin + p * TILE_WIDTH < range.end; p += items) load_tile_batch(tile, x, range, p);
  }
#endif
  barrier(CLK_LOCAL_MEM_FENCE);
}

// Starts with a barrier, so every work-item of the group must call it.
INLINE void store_tile(Output y, local const uint4* tile, TileRange range) {
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint items = get_local_size(0);
  for (uint p = get_local_id(0); range.begin + TILE_WIDTH * p < range.end; p += items) {
    const uint4 words = tile[p];
    const Packet packet = {{words.x, words.y, words.z, words.w}};
    store_packet(y, TYPE, TILE_WIDTH, range.begin + TILE_WIDTH * p, 0, range.end, packet);
  }
}
