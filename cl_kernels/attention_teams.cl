// The end of attention_tensor.cl where teams divide the keys. They merge their results in local memory. If the keys are
// also split among work-groups, the last of those to finish may merge theirs.
//
// A result is, for each row, its sums in quads, and then a quad that begins with its peak and its total.
#pragma once

#include "arrivals.cl"

#define RESULT_QUADS (DEPTH / 4 + 1)
// Results that a work-item loads together.
#define MERGED_AT_ONCE 12

typedef struct {
  float4 sums;
  float peak, total;
} Quad;

// Merges as the online softmax merges blocks. Only the first `count` of the `room`, a constant, are real.
INLINE Quad merged_quads(Quad own, const Quad* others, uint count, int room) {
  Quad all = {0, own.peak, 0};
  UNROLL for (int i = 0; i < room; ++i) all.peak = fmax(all.peak, others[i].peak);
  UNROLL for (int i = -1; i < room; ++i) {
    const Quad part = i < 0 ? own : others[i];
    const float weight = weight_under(part.peak, all.peak);
    if (i < (int)count) all.sums += weight * part.sums;
    if (i < (int)count) all.total += weight * part.total;
  }
  return all;
}

INLINE void share_progress(local float4* results, const Progress* progress, Tile tile) {
  EACH_OWN_ROW(r) {
    const float total = team_float_sum_in_warp(progress->totals[r], 4);
    if (own_row(r) >= tile.row_count) continue;
    local float2* pairs =
        (local float2*)(results + ((uint)get_local_id(0) / WARP_SIZE * ROWS + own_row(r)) * RESULT_QUADS);
    UNROLL for (int i = 0; i < DEPTH / 4; i += 2) pairs[own_column(i) / 2] =
        (float2)(ELEMENT(progress->sums, r, i), ELEMENT(progress->sums, r, i + 1));
    if (own_column(0) == 0) pairs[DEPTH / 2] = (float2)(progress->peaks[r], total);
  }
}

INLINE void store_quad(Output y, Quad quad, uint line, uint column, Attention task) {
  const float4 means = quad.sums * weighted_mean(1, quad.total);
  const float values[4] = {means.x, means.y, means.z, means.w};
  store_floats(values, y, TYPE, 4, line * task.value_depth + column, (line + 1) * task.value_depth);
}

// For attention_merge.cl.
INLINE void store_partial(global float* partial, Quad quad, uint column, Attention task) {
  const float sums[4] = {quad.sums.x, quad.sums.y, quad.sums.z, quad.sums.w};
  store_floats(sums, (Output)partial, F32, 4, column, task.value_depth);
  if (column == 0) vstore2((float2)(quad.peak, quad.total), 0, partial + task.value_depth);
}

#define EACH_OWN_QUAD(row, quad)                        \
  NO_UNROLL for (uint own = get_local_id(0), row, quad; \
                 row = own / (DEPTH / 4), quad = own % (DEPTH / 4), row < tile.row_count; own += WARPS * WARP_SIZE)

// `partials` has room for a result for each work-group, `arrivals` a count for each tile, and `scratch` a result for
// each team. With no `arrivals`, another launch merges the splits, and `partials` is as attention_task.cl says.
INLINE void merge_teams(Output y, global float* partials, global uint* arrivals, const Progress* progress,
                        local float4* scratch, local const Row* rows, Tile tile, Attention task) {
  WAIT_FOR_COPIES(0);
  barrier(CLK_LOCAL_MEM_FENCE);
  share_progress(scratch, progress, tile);
  barrier(CLK_LOCAL_MEM_FENCE);
  global float4* results = (global float4*)partials + (size_t)(get_group_id(0) - tile.split) * ROWS * RESULT_QUADS;
  EACH_OWN_QUAD(row, quad) {
    Quad teams[TEAMS];
    UNROLL for (int team = 0; team < TEAMS; ++team) {
      local const float4* result = scratch + (team * ROWS + row) * RESULT_QUADS;
      const Quad found = {result[quad], result[DEPTH / 4].x, result[DEPTH / 4].y};
      teams[team] = found;
    }
    const Quad all = merged_quads(teams[0], teams + 1, TEAMS - 1, TEAMS - 1);
    if (task.splits == 1) {
      store_quad(y, all, rows[row].line, 4 * quad, task);
    } else if (!arrivals) {
      store_partial(partials + partial_at(task, rows[row].line, tile.split), all, 4 * quad, task);
    } else {
      global float4* result = results + (tile.split * ROWS + row) * RESULT_QUADS;
      result[quad] = all.sums;
      if (quad == 0) result[DEPTH / 4] = (float4)(all.peak, all.total, 0, 0);
    }
  }
  if (task.splits == 1 || !arrivals ||
      !arrives_last(arrivals + (uint)get_group_id(0) / task.splits, task.splits, (local uint*)scratch))
    return;

  EACH_OWN_QUAD(row, quad) {
    Quad all = {0, -FLT_MAX, 0};
    NO_UNROLL for (uint first = 0; first < task.splits; first += MERGED_AT_ONCE) {
      Quad splits[MERGED_AT_ONCE];
      UNROLL for (uint i = 0; i < MERGED_AT_ONCE; ++i) {
        global const float4* result = results + (min(first + i, task.splits - 1) * ROWS + row) * RESULT_QUADS;
        const float4 ending = load_from_others(result + DEPTH / 4);
        const Quad found = {load_from_others(result + quad), ending.x, ending.y};
        splits[i] = found;
      }
      all = merged_quads(all, splits, task.splits - first, MERGED_AT_ONCE);
    }
    store_quad(y, all, rows[row].line, 4 * quad, task);
  }
}
