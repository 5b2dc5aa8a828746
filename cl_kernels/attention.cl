// Fused attention. A work-group takes a tile of ROWS rows of one head of keys, so that each key is read once for all
// the query heads that share it, and goes through its keys in blocks by the online softmax: when a block raises a row's
// largest logit, its peak, the sums so far shrink to match. A block has a key for each work-item, and three phases:
//
//   logits   Each work-item multiplies its key by every row's query.
//   weights  A team for each row finds the new peak, and turns the logits into weights.
//   values   Each work-item takes a packet of some keys' values, and adds it to its own sums for every row.
//
// Build options: CACHE_TYPE, of the keys and values; ROWS, at most the size of a work-group; VALUE_WIDTH, the elements
// of a value that a work-item takes. attention_task.cl has the rest.
#include "attention_tiles.cl"

#define KEY_WIDTH (16 / SIZE_OF(CACHE_TYPE))
#define EACH_ROW(row) UNROLL for (int row = 0; row < ROWS; ++row)
// The most work-items that share out a block's keys for one packet of the values. Each costs a barrier at the end.
#define MAX_SHARES 16

// In local memory, a row of queries is padded with zeros to whole packets. The sums later take the queries' place.
INLINE uint row_pitch(Attention task) { return (max(task.depth, task.value_depth) + 7) / 8 * 8; }

INLINE void find_dots(float* dots, Input keys, uint start, local const float* queries, Attention task) {
  UNROLL_LOADS for (uint d = 0; d < task.depth; d += KEY_WIDTH) {
    float key[KEY_WIDTH];
    load_floats(key, keys, CACHE_TYPE, KEY_WIDTH, start + d, start + task.depth);
    EACH_ROW(row) {
      UNROLL for (int i = 0; i < KEY_WIDTH; i += 4) {
        const float4 q = *(local const float4*)(queries + row * row_pitch(task) + d + i);
        dots[row] = dots[row] + q.x * key[i] + q.y * key[i + 1] + q.z * key[i + 2] + q.w * key[i + 3];
      }
    }
  }
}

// `weights` is at one key's, in [row][key].
INLINE void add_value(float sums[ROWS][VALUE_WIDTH], Input values, uint start, uint column, local const float* weights,
                      Attention task) {
  float value[VALUE_WIDTH];
  load_floats(value, values, CACHE_TYPE, VALUE_WIDTH, start + column, start + task.value_depth);
  EACH_ROW(row) {
    const float weight = weights[row * get_local_size(0)];
    UNROLL for (int i = 0; i < VALUE_WIDTH; ++i) sums[row][i] += weight * value[i];
  }
}

// `query_memory` has ROWS rows of row_pitch floats, `weights` ROWS floats for each work-item, and `scratch` a word for
// each.
kernel void attend(INPUT(q), INPUT(keys), INPUT(values), INPUT(mask), INPUT(lengths), OUTPUT(y), Attention task,
                   global float* partials, local float4* query_memory, local float* weights, local uint* scratch) {
  local Row rows[ROWS];
  local float shrinks[ROWS];
  local float2 peaks_and_totals[ROWS];
  OPEN(q);
  OPEN(keys);
  OPEN(values);
  OPEN(mask);
  OPEN(lengths);
  OPEN(y);
  local float* queries = (local float*)query_memory;
  const uint item = get_local_id(0);
  const uint items = get_local_size(0);
  const Tile tile = locate_tile(task, lengths, rows);
  for (uint i = item; i < ROWS * row_pitch(task); i += items) {
    const uint row = i / row_pitch(task);
    const uint d = i % row_pitch(task);
    queries[i] = row < tile.row_count && d < task.depth
                     ? load_any_float(q, task.query_type, rows[row].line * task.depth + d)
                     : 0;
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  // This work-item's parts in the phases of the weights and of the values.
  const uint team = items / ROWS;
  const uint own_row = item / team;
  const uint packets = min((task.value_depth + VALUE_WIDTH - 1) / VALUE_WIDTH, items);
  const uint shares = min(items / packets, (uint)MAX_SHARES);
  const uint share = item / packets;
  const uint column = (tile.pass * packets + item % packets) * VALUE_WIDTH;

  float peak = -FLT_MAX;
  float total = 0;
  float sums[ROWS][VALUE_WIDTH] = {{0}};
  for (int block = tile.begin; block < tile.end; block += items) {
    const int key = block + item;
    float dots[ROWS] = {0};
    if (key < tile.end) find_dots(dots, keys, tile.first_key + key * task.key_strides[2], queries, task);
    EACH_ROW(row)
    weights[row * items + item] = key < tile.end ? logit_of(dots[row], key, rows[row], mask, task) : -INFINITY;
    barrier(CLK_LOCAL_MEM_FENCE);

    local float* own = weights + own_row * items + item % team;
    float largest = peak;
    EACH_ROW(i) largest = fmax(largest, own[i * team]);
    largest = team_float_max(largest, team, scratch);
    const float shrink = weight_under(peak, largest);
    peak = largest;
    total *= shrink;
    EACH_ROW(i) total += own[i * team] = weight_under(own[i * team], peak);
    if (item % team == 0) shrinks[own_row] = shrink;
    barrier(CLK_LOCAL_MEM_FENCE);

    EACH_ROW(row) { UNROLL for (int i = 0; i < VALUE_WIDTH; ++i) sums[row][i] *= shrinks[row]; }
    const uint count = share < shares ? min((uint)(tile.end - block), items) : 0;
    UNROLL_LOADS for (uint j = share; j < count; j += shares)
        add_value(sums, values, tile.first_value + (block + j) * task.value_strides[2], column, weights + j, task);
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  total = team_float_sum(total, team, scratch);
  if (item % team == 0) peaks_and_totals[own_row] = (float2)(peak, total);
  // The shares add up their sums in turn.
  for (uint turn = 0; turn < shares; ++turn) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (share == turn && column < task.value_depth) {
      EACH_ROW(row) {
        local float* to = queries + row * row_pitch(task) + column;
        UNROLL for (int i = 0; i < VALUE_WIDTH; ++i) to[i] = sums[row][i] + (turn > 0 ? to[i] : 0);
      }
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  const uint first_column = tile.pass * packets * VALUE_WIDTH;
  const uint columns = min(packets * VALUE_WIDTH, task.value_depth - first_column);
  for (uint i = item; i < tile.row_count * columns; i += items) {
    const uint row = i / columns;
    const uint d = first_column + i % columns;
    const float sum = queries[row * row_pitch(task) + d];
    if (task.splits == 1) {
      store_any_float(y, task.query_type, rows[row].line * task.value_depth + d,
                      weighted_mean(sum, peaks_and_totals[row].y));
      continue;
    }
    global float* partial = partials + partial_at(task, rows[row].line, tile.split);
    partial[d] = sum;
    if (d == 0) vstore2(peaks_and_totals[row], 0, partial + task.value_depth);
  }
}
