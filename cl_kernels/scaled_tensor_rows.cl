// matmul of a few rows on tensor cores, where the time goes on reading the weights once. A work-group computes a tile
// of rows of one panel. Its warps are teams that take turns along the depth, a step each, and add up their sums at the
// end. They read the activations in place, since a launch to lay those out would take longer than it saves.
//
// Build options: those of scaled_fragments.cl; STEP, the slices of a step, which are whole blocks; FETCHES_AHEAD, 1
// to fetch the next step's weights beforehand, if a block is one slice; SPLITS, the work-groups whose teams take turns
// along one panel, where whole panels would leave some multiprocessors with much more work than others.
#include "arrivals.cl"
#include "scaled_fragments.cl"
#include "stagger.cl"

// Both count through the teams of all the splits.
INLINE uint all_teams(void) { return SPLITS * (uint)get_local_size(0) / WARP_SIZE; }
INLINE uint own_team(void) { return (uint)get_local_id(0) / WARP_SIZE * SPLITS + (uint)get_group_id(0) % SPLITS; }

#define IN_STEP(i) UNROLL for (int i = 0; i < STEP; ++i)

// `starts` has the first element of this lane's row of each fragment.
INLINE void add_slice(float sums[FRAGMENTS][8], const Factors* factors, Input x, const uint* starts, uint slice,
                      ScaledLayer layer, bool whole) {
  UNROLL for (int f = 0; f < FRAGMENTS; ++f)
      add_fragment(sums[f], factors, load_fragment(x, starts[f], slice, layer, whole));
}

INLINE void add_steps(float sums[FRAGMENTS][8], Panel panel, Input x, const uint* starts, uint steps, uint panel_index,
                      ScaledLayer layer) {
  const uint teams = all_teams();
  uint turn = own_team();
  uint next_step = staggered_step(turn, steps, panel_index);
  StoredSlice next[STEP];
  if (FETCHES_AHEAD && turn < steps) IN_STEP(i) next[i] = fetch_slice(panel, next_step * STEP + i);
  NO_UNROLL for (; turn < steps; turn += teams) {
    const uint step = next_step;
    next_step = staggered_step(turn + teams, steps, panel_index);
    StoredSlice current[STEP];
    if (FETCHES_AHEAD) IN_STEP(i) current[i] = next[i];
    if (FETCHES_AHEAD && turn + teams < steps) IN_STEP(i) next[i] = fetch_slice(panel, next_step * STEP + i);
    if (SLICES == 1 && !FETCHES_AHEAD) IN_STEP(i) current[i] = fetch_slice(panel, step * STEP + i);
    IN_STEP(i) {
      const Factors factors = factors_of(SLICES == 1 ? current[i] : fetch(block_at(panel, step), i), i % SLICES);
      add_slice(sums, &factors, x, starts, step * STEP + i, layer, true);
    }
  }
}

// Lays them out for store_team_sums.
INLINE void share_sums(local float4* scratch, float sums[FRAGMENTS][8], Rows rows) {
  const uint lane = (uint)get_local_id(0) % WARP_SIZE;
  const uint team = (uint)get_local_id(0) / WARP_SIZE;
  const uint teams = (uint)get_local_size(0) / WARP_SIZE;
#if STACKED
  // Two neighbouring lanes have a row's four parts.
  const float* own = sums[0];
  const float4 both = (float4)(own[0] + own[1], own[2] + own[3], own[4] + own[5], own[6] + own[7]);
  const float4 total = (float4)(team_float_sum_in_warp(both.x, 2), team_float_sum_in_warp(both.y, 2),
                                team_float_sum_in_warp(both.z, 2), team_float_sum_in_warp(both.w, 2));
  const uint row = lane % 4 / 2;
  if (lane % 2 == 0 && row < rows.count) scratch[(row * teams + team) * (PANEL / 4) + lane / 4] = total;
#else
  UNROLL for (int i = 0; i < 2 * FRAGMENTS; ++i) {
    const uint row = i / 2 * 8 + lane % 4 * 2 + i % 2;
    const float* own = sums[i / 2] + i % 2;
    if (row < rows.count)
      scratch[(row * teams + team) * (PANEL / 4) + lane / 4] = (float4)(own[0], own[2], own[4], own[6]);
  }
#endif
}

// Whether this is the last split to finish. Its first team's sums in `scratch` then have all of the panel's, and the
// others' are 0. `parts` are the tile's: [split][row][column].
INLINE bool merge_splits(local float4* scratch, global float4* parts, global uint* arrivals, Rows rows,
                         local uint* flag) {
  const uint teams = (uint)get_local_size(0) / WARP_SIZE;
  const uint quads = PANEL / 4;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint i = get_local_id(0); i < rows.count * quads; i += get_local_size(0)) {
    float4 sum = 0;
    for (uint team = 0; team < teams; ++team) {
      local float4* own = scratch + (i / quads * teams + team) * quads + i % quads;
      sum += *own;
      *own = 0;
    }
    parts[(uint)get_group_id(0) % SPLITS * TILE_ROWS * quads + i] = sum;
  }
  if (!arrives_last(arrivals, SPLITS, flag)) return false;
  for (uint i = get_local_id(0); i < rows.count * quads; i += get_local_size(0)) {
    float4 sum = 0;
    UNROLL for (uint split = 0; split < SPLITS; ++split) sum += load_from_others(parts + split * TILE_ROWS * quads + i);
    scratch[i / quads * teams * quads + i % quads] = sum;
  }
  return true;
}

// From the slowest to the fastest, work-groups count: set, panel, tile of rows, split. `scratch` has a float for each
// row of a tile and each work-item. With splits, `parts` has a tile for each work-group, and `arrivals` a count for
// each tile.
kernel void multiply_rows(OUTPUT(y), INPUT(bias), ScaledLayer layer, Input packed, global const float* groups, INPUT(x),
                          local float4* scratch, global float4* parts, global uint* arrivals) {
  local uint flag;
  OPEN(y);
  OPEN(bias);
  OPEN(x);
  const uint lane = (uint)get_local_id(0) % WARP_SIZE;
  const uint tiles = tiles_in_set(layer, TILE_ROWS);
  const uint tile = (uint)get_group_id(0) / SPLITS;
  const uint panel_index = tile / tiles;
  const Rows rows = rows_of_tile(layer, panel_index / layer.panels, tile % tiles, TILE_ROWS);
  const Panel panel = panel_at(layer, packed, groups, panel_index, lane);
  uint starts[FRAGMENTS];
  UNROLL for (int f = 0; f < FRAGMENTS; ++f) starts[f] =
      (rows.first + min(8 * f + lane / (STACKED ? 16 : 4), rows.count - 1)) * layer.depth;

  const uint steps = layer.depth % 4 == 0 && is_aligned(x, TYPE, 4, 0) ? layer.depth / (32 * STEP) : 0;
  float sums[FRAGMENTS][8] = {{0}};
  add_steps(sums, panel, x, starts, steps, panel_index, layer);
  // The rest goes first to the last teams, which have had the fewest steps.
  NO_UNROLL for (uint slice = steps * STEP + all_teams() - 1 - own_team(); slice < layer.slices; slice += all_teams()) {
    const Factors factors = factors_of(fetch_slice(panel, slice), slice % SLICES);
    add_slice(sums, &factors, x, starts, slice, layer, false);
  }
  share_sums(scratch, sums, rows);
  parts += (size_t)tile * SPLITS * TILE_ROWS * PANEL / 4;
  if (SPLITS > 1 && !merge_splits(scratch, parts, arrivals + tile, rows, &flag)) return;
  store_team_sums(y, bias, layer, panel_index, rows, (local const float*)scratch);
}
