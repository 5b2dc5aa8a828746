// rope. A work-item takes WIDTH neighbouring pairs of one token through several heads, so that it works out their
// cosines and sines once. Past the pairs, a work-item copies as many elements.
//
// Build options: TYPE; WIDTH, which divides the number of pairs.
#include "divisor.cl"
#include "floats.cl"

#define EACH_LANE(lane) UNROLL for (int lane = 0; lane < WIDTH; ++lane)

typedef struct {
  Divisor items_per_row, tokens, head_runs;
  uint items, heads, heads_per_item, depth, pairs, interleaved, table_rows;
} Rope;
CHECK_HOST_SIZE(Rope);

// `turns` is that of `RopeTask` in lib/ops/rope.h. A position outside the tables reads zeros.
INLINE void find_factors(float* cosines, float* sines, Rope rope, int position, uint pair, Input cos_table,
                         Input sin_table, global const ulong* turns) {
  if (rope.table_rows > 0) {
    const uint row = min((uint)position, rope.table_rows);
    load_floats(cosines, cos_table, F32, WIDTH, row * rope.pairs + pair, rope.table_rows * rope.pairs);
    load_floats(sines, sin_table, F32, WIDTH, row * rope.pairs + pair, rope.table_rows * rope.pairs);
    return;
  }
  EACH_LANE(lane) {
    const float half_turns = as_int((uint)((ulong)(long)position * turns[pair + lane] >> 32)) * 0x1p-31f;
    cosines[lane] = cospi(half_turns);
    sines[lane] = sinpi(half_turns);
  }
}

// `values` has two packets. `interleaved` must be a compile-time constant.
INLINE void turn(float* values, const float* cosines, const float* sines, bool interleaved) {
  EACH_LANE(lane) {
    const int first = interleaved ? 2 * lane : lane;
    const int second = first + (interleaved ? 1 : WIDTH);
    const float a = values[first];
    values[first] = a * cosines[lane] - values[second] * sines[lane];
    values[second] = a * sines[lane] + values[second] * cosines[lane];
  }
}

kernel void turn_pairs(INPUT(x), OUTPUT(y), INPUT(positions), INPUT(cos_table), INPUT(sin_table),
                       global const ulong* turns, Rope rope) {
  OPEN(x);
  OPEN(y);
  OPEN(positions);
  OPEN(cos_table);
  OPEN(sin_table);
  if (get_global_id(0) >= rope.items) return;
  const uint pair = modulo(get_global_id(0), rope.items_per_row) * WIDTH;
  const uint row = quotient(get_global_id(0), rope.items_per_row);
  const uint token = modulo(row, rope.tokens);
  const uint first_head = modulo(quotient(row, rope.tokens), rope.head_runs) * rope.heads_per_item;
  const uint batch = quotient(quotient(row, rope.tokens), rope.head_runs);

  const bool turned = pair < rope.pairs;
  float cosines[WIDTH];
  float sines[WIDTH];
  if (turned)
    find_factors(cosines, sines, rope, load_int(positions, S32, batch * rope.tokens.value + token), pair, cos_table,
                 sin_table, turns);
  const bool apart = turned && !rope.interleaved;
  const uint first = apart ? pair : 2 * pair;
  const uint second = first + (apart ? rope.pairs : WIDTH);
  for (uint head = first_head; head < min(first_head + rope.heads_per_item, rope.heads); ++head) {
    const uint start = ((batch * rope.heads + head) * rope.tokens.value + token) * rope.depth;
    float values[2 * WIDTH];
    load_floats(values, x, TYPE, WIDTH, start + first, start + rope.depth);
    load_floats(values + WIDTH, x, TYPE, WIDTH, start + second, start + rope.depth);
    if (apart) turn(values, cosines, sines, false);
    if (turned && !apart) turn(values, cosines, sines, true);
    store_floats(values, y, TYPE, WIDTH, start + first, start + rope.depth);
    store_floats(values + WIDTH, y, TYPE, WIDTH, start + second, start + rope.depth);
  }
}
