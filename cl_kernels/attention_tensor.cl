// Fused attention on tensor cores, for 16-bit tensors of one type. attention.cl describes the method, and is its
// portable twin. tensor_cores.cl defines the terms.
//
// Each warp keeps the queries and the sums of some bands of 16 rows in registers. Blocks of keys and of values pass in
// turn through a ring of buffers in local memory. A block's logits are laid out as a left matrix is, so they become the
// weights of its values without leaving their registers.
//
// Build options: TYPE; DEPTH, a multiple of 32 that holds a key and a value; WARPS in a work-group; BANDS of each;
// KEYS in a block; BUFFERS in the ring, which hold at least ROWS lines; PLAIN, 1 if there is no mask and no softcap;
// TEAMS, 1 or WARPS: the warps that have the same rows, and divide each block's keys; WARPGROUPS.
#define ROWS (16 * BANDS * WARPS / TEAMS)
#define OWN_KEYS (KEYS / TEAMS)

#include "attention_tiles.cl"
#include "copies.cl"
#include "warpgroups.cl"

// A lane has two rows of each band.
#define EACH_OWN_ROW(r) UNROLL for (int r = 0; r < 2 * BANDS; ++r)
// Element i of own row r, in sums that are [band][8 columns][4].
#define ELEMENT(sums, r, i) sums[(r) / 2][(i) / 2][(r) % 2 * 2 + (i) % 2]

INLINE uint first_own_row(void) { return TEAMS > 1 ? 0 : (uint)get_local_id(0) / WARP_SIZE * 16 * BANDS; }
INLINE uint first_own_key(void) { return TEAMS > 1 ? (uint)get_local_id(0) / WARP_SIZE * OWN_KEYS : 0; }
INLINE uint own_row(int r) { return first_own_row() + 8 * r + (uint)get_local_id(0) % WARP_SIZE / 4; }
INLINE uint own_column(int i) { return i / 2 * 8 + (uint)get_local_id(0) % 4 * 2 + i % 2; }

// The left matrix of the 16 keys from `8 * n` on.
INLINE uint4 left_weights(float weights[OWN_KEYS / 8][4], int n) {
  const float *a = weights[n], *b = weights[n + 1];
  return (uint4)(pair_of(a[0], a[1], TYPE), pair_of(a[2], a[3], TYPE), pair_of(b[0], b[1], TYPE),
                 pair_of(b[2], b[3], TYPE));
}

// Each of these has the two products, and PLACE: where a packet of a line is in a buffer.
#if WARPGROUPS
#include "attention_warpgroups.cl"
#else
#include "attention_warps.cl"
#endif

#define BUFFER_PACKETS PLACE(KEYS, 0)
// The work-items that copy a line together, and the lines that a work-group copies at once.
#define COPIERS (DEPTH % 64 == 0 ? 8 : TEAMS > 1 && DEPTH > 64 ? 16 : 4)
#define LINES_AT_ONCE (WARPS * WARP_SIZE / COPIERS)
// Starts this work-item's part of copying the line at element `start`, padded with zeros from `depth` on. `aligned`
// must be a compile-time constant.
INLINE void copy_line(local uint4* buffer, uint line, Input data, uint start, uint depth, bool aligned) {
  const uint first = (uint)get_local_id(0) % COPIERS;
  local uint4* to = buffer + PLACE(line, first);
  if (aligned) {
    global const uint4* from = (global const uint4*)(data + 2 * (size_t)start) + first;
    UNROLL for (int p = 0; p < DEPTH / 8; p += COPIERS) {
      if (p + COPIERS <= DEPTH / 8 || first + p < DEPTH / 8)
        begin_copy_or_zeros(8 * (first + p) < depth, to + PLACE(0, p), from + p);
    }
  } else {
    NO_UNROLL for (uint p = 0; first + p < DEPTH / 8; p += COPIERS) to[PLACE(0, p)] =
        words_of(load_packet(data, TYPE, 8, start + 8 * (first + p), 0, start + depth));
  }
}

// One head's keys, or its values.
typedef struct {
  Input data;
  uint stride, depth;
  bool aligned;
} Cache;

INLINE Cache cache_at(Input data, uint first, uint stride, uint depth) {
  const Cache cache = {data + 2 * (size_t)first, stride, depth,
                       (stride | depth) % 8 == 0 && is_aligned(data, TYPE, 8, first)};
  return cache;
}

// Keys from `end` on are not read, and are 0.
INLINE void begin_block(local uint4* to, Cache cache, int block, int end) {
  const uint first = (uint)get_local_id(0) / COPIERS;
  if (block < end && cache.aligned) {
    UNROLL for (int i = 0; i < KEYS; i += LINES_AT_ONCE) {
      const int key = block + first + i;
      if (KEYS % LINES_AT_ONCE == 0 || first + i < KEYS)
        copy_line(to + PLACE(i, 0), first, cache.data, key * cache.stride, key < end ? cache.depth : 0, true);
    }
  } else if (block < end) {
    NO_UNROLL for (int i = first; i < KEYS; i += LINES_AT_ONCE)
        copy_line(to, i, cache.data, (block + i) * cache.stride, block + i < end ? cache.depth : 0, false);
  }
  commit_copies();
}

// A phase is a block of keys, or of values.
typedef struct {
  local uint4* buffers;
  uint current;
  Cache caches[2];
  int end;
} Ring;

// Waits for phase `phase`, a constant, from `block` on, and starts loading into the buffer of the phase before it.
INLINE local const uint4* enter_phase(Ring* ring, int block, int phase) {
  WAIT_FOR_COPIES(BUFFERS - 2);
  if (WARPGROUPS) show_to_products();
  barrier(CLK_LOCAL_MEM_FENCE);
  const int later = phase + BUFFERS - 1;
  begin_block(ring->buffers + ring->current * BUFFER_PACKETS, ring->caches[later % 2], block + later / 2 * KEYS,
              ring->end);
  ring->current = ring->current == BUFFERS - 1 ? 0 : ring->current + 1;
  return ring->buffers + ring->current * BUFFER_PACKETS + PLACE(first_own_key(), 0);
}

INLINE void begin_queries(local uint4* buffers, Input q, Attention task, local const Row* rows, Tile tile) {
  const bool aligned = task.depth % 8 == 0 && is_aligned(q, TYPE, 8, 0);
  NO_UNROLL for (uint row = (uint)get_local_id(0) / COPIERS; row < ROWS; row += LINES_AT_ONCE) {
    const uint start = row < tile.row_count ? rows[row].line * task.depth : 0;
    const uint depth = row < tile.row_count ? task.depth : 0;
    if (aligned) copy_line(buffers, row, q, start, depth, true);
    if (!aligned) copy_line(buffers, row, q, start, depth, false);
  }
  commit_copies();
}

// Turns dots into logits. `all_seen` promises that every row sees the whole block.
INLINE void find_logits(float logits[BANDS][OWN_KEYS / 8][4], int block, int end, bool all_seen, local const Row* rows,
                        Input mask, Attention task) {
  if (all_seen && PLAIN) {
    EACH_OWN_ROW(r) { UNROLL for (int i = 0; i < OWN_KEYS / 4; ++i) ELEMENT(logits, r, i) *= task.scale; }
    return;
  }
  EACH_OWN_ROW(r) {
    Row row = rows[own_row(r)];
    row.end = min(row.end, end);
    UNROLL for (int i = 0; i < OWN_KEYS / 4; ++i) ELEMENT(logits, r, i) =
        logit_of(ELEMENT(logits, r, i), block + own_column(i), row, mask, task);
  }
}

// What a lane knows of its rows. A total covers the lane's own keys.
typedef struct {
  float peaks[2 * BANDS], totals[2 * BANDS];
  float sums[BANDS][DEPTH / 8][4];
} Progress;

// Turns logits into weights.
INLINE void weigh(float weights[BANDS][OWN_KEYS / 8][4], Progress* progress) {
  EACH_OWN_ROW(r) {
    float peak = progress->peaks[r];
    UNROLL for (int i = 0; i < OWN_KEYS / 4; ++i) peak = fmax(peak, ELEMENT(weights, r, i));
    peak = team_float_max_in_warp(peak, 4);
    const float shrink = weight_under(progress->peaks[r], peak);
    float total = 0;
    UNROLL for (int i = 0; i < OWN_KEYS / 4; ++i) total += ELEMENT(weights, r, i) =
        weight_under(ELEMENT(weights, r, i), peak);
    UNROLL for (int i = 0; i < DEPTH / 4; ++i) ELEMENT(progress->sums, r, i) *= shrink;
    progress->peaks[r] = peak;
    progress->totals[r] = progress->totals[r] * shrink + total;
  }
}

#if TEAMS > 1
#include "attention_teams.cl"
#endif

INLINE void store_rows(Output y, global float* partials, const Progress* progress, local const Row* rows, Tile tile,
                       Attention task) {
  const bool in_pairs = task.value_depth % 2 == 0 && is_aligned(y, TYPE, 2, 0);
  EACH_OWN_ROW(r) {
    const float total = team_float_sum_in_warp(progress->totals[r], 4);
    if (own_row(r) >= tile.row_count) continue;
    const uint line = rows[own_row(r)].line;
    if (task.splits > 1) {
      global float* partial = partials + partial_at(task, line, tile.split);
      UNROLL for (int i = 0; i < DEPTH / 4; ++i) {
        if (own_column(i) < task.value_depth) partial[own_column(i)] = ELEMENT(progress->sums, r, i);
      }
      if (own_column(0) == 0) vstore2((float2)(progress->peaks[r], total), 0, partial + task.value_depth);
      continue;
    }
    const float factor = weighted_mean(1, total);
    global ushort* to = (global ushort*)y + line * task.value_depth;
    UNROLL for (int i = 0; i < DEPTH / 4; i += 2) {
      const uint pair =
          pair_of(ELEMENT(progress->sums, r, i) * factor, ELEMENT(progress->sums, r, i + 1) * factor, TYPE);
      const uint column = own_column(i);
      if (in_pairs && column < task.value_depth) *(global uint*)(to + column) = pair;
      if (!in_pairs && column < task.value_depth) to[column] = (ushort)pair;
      if (!in_pairs && column + 1 < task.value_depth) to[column + 1] = (ushort)(pair >> 16);
    }
  }
}

kernel void attend(INPUT(q), INPUT(keys), INPUT(values), INPUT(mask), INPUT(lengths), OUTPUT(y), Attention task,
                   global float* partials, global uint* arrivals) {
  local Row rows[ROWS];
  local uint4 buffers[QUERY_BUFFER * BUFFER_PACKETS + PLACE((ROWS + KEYS - 1) / KEYS * KEYS, 0)]
      __attribute__((aligned(WARPGROUPS ? 1024 : 16)));
#if TEAMS > 1 || WARPGROUPS
  widen_target();
#endif
  OPEN(q);
  OPEN(keys);
  OPEN(values);
  OPEN(mask);
  OPEN(lengths);
  OPEN(y);
  if (PLAIN) task.has_mask = task.softcap = 0;
  const Tile tile = locate_tile(task, lengths, rows);
  Ring ring = {buffers,
               BUFFERS - 1,
               {cache_at(keys, tile.first_key, task.key_strides[2], task.depth),
                cache_at(values, tile.first_value, task.value_strides[2], task.value_depth)},
               tile.end};
  Queries queries = {buffers + QUERY_BUFFER * BUFFER_PACKETS};
  begin_queries(queries.lines, q, task, rows, tile);
  UNROLL for (int phase = 0; phase < BUFFERS; ++phase) {
#if !WARPGROUPS
    if (phase == QUERY_BUFFER) take_queries(&queries);
#endif
    if (phase < BUFFERS - 1)
      begin_block(buffers + phase * BUFFER_PACKETS, ring.caches[phase % 2], tile.begin + phase / 2 * KEYS, tile.end);
  }
  // The keys that every row sees.
  const int common_begin = rows[tile.row_count - 1].begin;
  const int common_end = min(rows[0].end, tile.end);

  Progress progress = {{0}};
  EACH_OWN_ROW(r) progress.peaks[r] = -FLT_MAX;
  NO_UNROLL for (int block = tile.begin; block < tile.end; block += KEYS) {
    float weights[BANDS][OWN_KEYS / 8][4] = {{{0}}};
    find_dots(weights, &queries, enter_phase(&ring, block, 0));
    find_logits(weights, block + first_own_key(), tile.end, block >= common_begin && block + KEYS <= common_end, rows,
                mask, task);
    weigh(weights, &progress);
    add_values(progress.sums, weights, enter_phase(&ring, block, 1));
  }
#if TEAMS > 1
  merge_teams(y, partials, arrivals, &progress, (local float4*)buffers, rows, tile, task);
#else
  store_rows(y, partials, &progress, rows, tile, task);
#endif
}
