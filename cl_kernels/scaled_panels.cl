// Finds a work-item's weights among those that scaled_prepare.cl has packed. scaled_layer.cl defines the terms.
//
// Build options: those of weight_formats.cl; OFFSETS, 1 if the groups of uint4 or int8 have offsets of their own.
#pragma once

#include "scaled_layer.cl"
#include "weight_formats.cl"

typedef struct {
  Input blocks;
  global const float* groups;  // This column's: [group][scale, and perhaps offset][column].
  uint column;                 // Within the panel.
  uint group_shift;
} Panel;

#define GROUP_FLOATS ((1 + OFFSETS) * PANEL)

// `panel` counts through all sets.
INLINE Panel panel_at(ScaledLayer layer, Input packed, global const float* groups, uint panel, uint column) {
  const Panel found = {packed + (size_t)panel * (layer.slices / SLICES) * PANEL_BLOCK_BYTES,
                       groups + (size_t)(panel % layer.panels * layer.groups) * GROUP_FLOATS + column, column,
                       layer.group_shift};
  return found;
}

INLINE Block block_at(Panel panel, uint index) {
  Block block = {panel.blocks + (size_t)index * PANEL_BLOCK_BYTES, panel.column};
#if FORMAT == UINT4 || FORMAT == QASYMM8_SIGNED
  UNROLL for (int i = 0; i < 2; ++i) {
    global const float* group = panel.groups + ((32 * index + 16 * i / RUN * RUN) >> panel.group_shift) * GROUP_FLOATS;
    block.groups[i] = (float2)(group[0], OFFSETS ? group[PANEL] : FORMAT == UINT4 ? 8 : 0);
  }
#endif
  return block;
}

INLINE StoredSlice fetch_slice(Panel panel, uint slice) {
  return fetch(block_at(panel, slice / SLICES), slice % SLICES);
}

// A work-group's rows: a tile of `size` rows of one set.
typedef struct {
  uint first, count;
} Rows;

INLINE uint tiles_in_set(ScaledLayer layer, uint size) { return (layer.rows + size - 1) / size; }

INLINE Rows rows_of_tile(ScaledLayer layer, uint set, uint tile, uint size) {
  const Rows rows = {set * layer.rows + tile * size, min(layer.rows - tile * size, size)};
  return rows;
}

// The teams of a work-group add up their sums, which are [row][team][column] in `scratch`, and store the results.
INLINE void store_team_sums(Output y, Input bias, ScaledLayer layer, uint panel, Rows rows,
                            local const float* scratch) {
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint lane = (uint)get_local_id(0) % PANEL;
  const uint teams = (uint)get_local_size(0) / PANEL;
  const uint column = panel % layer.panels * PANEL + lane;
  for (uint row = (uint)get_local_id(0) / PANEL; row < rows.count && column < layer.columns; row += teams) {
    float sum = layer.has_bias ? load_any_float(bias, layer.bias_type, column) : 0;
    UNROLL_LOADS for (uint team = 0; team < teams; ++team) sum += scratch[(row * teams + team) * PANEL + lane];
    store_any_float(y, layer.output_type, (rows.first + row) * layer.columns + column,
                    clamp_keeping_nan(sum, layer.low, layer.high));
  }
}
