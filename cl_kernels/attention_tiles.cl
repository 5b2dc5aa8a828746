// Which rows and keys a work-group of attention takes, and the logit of one of each. ROWS is the size of a tile.
#pragma once

#include "activation_forms.cl"
#include "attention_task.cl"

typedef struct {
  int begin, end;  // The keys that it sees. A row past the last sees none.
  uint line;       // Counts through the queries of all batches and heads.
  uint mask_start;
} Row;

// `head` counts through the key heads of all batches.
INLINE Row describe_row(Attention task, uint head, uint row, int length) {
  const uint query = row / task.group;
  const uint batch = head / task.key_heads;
  const uint query_head = head % task.key_heads * task.group + row % task.group;
  const int next = (task.causal == CAUSAL_FIRST ? 0 : length - (int)task.queries) + (int)query + 1;
  Row described;
  described.begin = task.window > 0 && next > (int)task.window ? next - (int)task.window : 0;
  described.end = query >= task.queries ? 0 : task.causal == NOT_CAUSAL ? length : min(next, length);
  described.line = (batch * task.key_heads * task.group + query_head) * task.queries + query;
  described.mask_start =
      batch * task.mask_strides[0] + query_head * task.mask_strides[1] + query * task.mask_strides[2];
  return described;
}

// -infinity for a key that the row does not see, whatever the key holds.
INLINE float logit_of(float dot, int key, Row row, Input mask, Attention task) {
  if (key < row.begin || key >= row.end) return -INFINITY;
  float logit = dot * task.scale;
  if (task.softcap > 0) logit = task.softcap * tanh_from_exp2(logit * (2 * M_LOG2E_F / task.softcap));
  const float added =
      task.has_mask ? load_any_float(mask, task.query_type, row.mask_start + key * task.mask_strides[3]) : 0;
  return added == -INFINITY ? added : logit + added;
}

DEFINE_TEAM_REDUCTION(team_float_max, float, fmax)

typedef struct {
  uint pass, split;
  uint row_count;
  uint first_key, first_value;  // The indices of the head's first elements.
  int begin, end;               // This split's share of the keys that any row sees.
} Tile;

// From the slowest to the fastest, work-groups count: tile, key head, split, pass. It describes the tile's rows in
// `rows`, with a barrier, so every work-item of the group must call it. A group has at least ROWS work-items.
INLINE Tile locate_tile(Attention task, Input lengths, local Row* rows) {
  Tile tile;
  tile.pass = (uint)get_group_id(0) % task.passes;
  tile.split = (uint)get_group_id(0) / task.passes % task.splits;
  const uint index = (uint)get_group_id(0) / task.passes / task.splits;
  const uint tiles_per_head = (task.group * task.queries + ROWS - 1) / ROWS;
  const uint heads = (uint)get_num_groups(0) / task.passes / task.splits / tiles_per_head;
  const uint head = index % heads;
  // Under a causal mask the last rows have the most keys, so they start first.
  const uint first_row = (tiles_per_head - 1 - index / heads) * ROWS;
  tile.row_count = min(task.group * task.queries - first_row, (uint)ROWS);
  const uint batch = head / task.key_heads;
  const int length = task.has_lengths ? clamp(load_int(lengths, S32, batch), 0, (int)task.keys) : task.keys;
  tile.first_key = batch * task.key_strides[0] + head % task.key_heads * task.key_strides[1];
  tile.first_value = batch * task.value_strides[0] + head % task.key_heads * task.value_strides[1];

  const uint item = get_local_id(0);
  if (item < ROWS) rows[item] = describe_row(task, head, first_row + item, length);
  barrier(CLK_LOCAL_MEM_FENCE);
  const int seen = max(rows[tile.row_count - 1].end - rows[0].begin, 0);
  const int per_split = (seen + task.splits - 1) / task.splits;
  tile.begin = rows[0].begin + min((int)tile.split * per_split, seen);
  tile.end = min(tile.begin + per_split, rows[0].begin + seen);
  return tile;
}
