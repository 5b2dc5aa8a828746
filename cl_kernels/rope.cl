// rope. A work-item takes WIDTH pairs of one token through several heads, so that it works out their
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

#define HALF ((WIDTH + 1) / 2)

// For HALF pairs from `pair` on. `turns` is that of `RopeTask` in lib/ops/rope.h. A position outside the tables reads
// zeros.
INLINE void find_factors(float* cosines, float* sines, Rope rope, int position, uint pair, Input cos_table,
                         Input sin_table, global const ulong* turns) {
  if (rope.table_rows > 0) {
    const uint row = min((uint)position, rope.table_rows);
    load_floats(cosines, cos_table, F32, HALF, row * rope.pairs + pair, rope.table_rows * rope.pairs);
    load_floats(sines, sin_table, F32, HALF, row * rope.pairs + pair, rope.table_rows * rope.pairs);
    return;
  }
  UNROLL for (int lane = 0; lane < HALF; ++lane) {
    const float half_turns = as_int((uint)((ulong)(long)position * turns[pair + lane] >> 32)) * 0x1p-31f;
    // Between -pi and pi, NVIDIA's instructions are within 2^-20.9. Other devices promise nothing of theirs.
    cosines[lane] = NVIDIA ? native_cos(half_turns * M_PI_F) : cospi(half_turns);
    sines[lane] = NVIDIA ? native_sin(half_turns * M_PI_F) : sinpi(half_turns);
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
  // Packets of interleaved pairs are also half a row apart, so that neighbouring work-items read neighbouring ones.
  const bool apart = turned && (!rope.interleaved || WIDTH > 1);
  const uint first = apart ? pair : 2 * pair;
  const uint second = first + (apart ? rope.pairs : WIDTH);
  const uint head_step = rope.tokens.value * rope.depth;
  uint start = (batch * rope.heads + first_head) * head_step + token * rope.depth;
  // The loads run a head ahead of the arithmetic.
  Packet a = load_packet(x, TYPE, WIDTH, start + first, 0, start + rope.depth);
  Packet b = load_packet(x, TYPE, WIDTH, start + second, 0, start + rope.depth);

  float cosines[WIDTH];
  float sines[WIDTH];
  if (turned) {
    const int position = load_int(positions, S32, batch * rope.tokens.value + token);
    UNROLL for (int lane = 0; lane < WIDTH; lane += HALF) {
      const uint from = rope.interleaved ? (lane == 0 ? first : second) / 2 : pair + lane;
      find_factors(cosines + lane, sines + lane, rope, position, from, cos_table, sin_table, turns);
    }
  }
  for (uint left = min(rope.heads_per_item, rope.heads - first_head); left > 0; --left, start += head_step) {
    float values[2 * WIDTH];
    EACH_LANE(lane) {
      values[lane] = float_at(a, TYPE, lane);
      values[WIDTH + lane] = float_at(b, TYPE, lane);
    }
    if (left > 1) {
      a = load_packet(x + (size_t)head_step * SIZE_OF(TYPE), TYPE, WIDTH, start + first, 0, start + rope.depth);
      b = load_packet(x + (size_t)head_step * SIZE_OF(TYPE), TYPE, WIDTH, start + second, 0, start + rope.depth);
    }
    if (turned && !rope.interleaved) turn(values, cosines, sines, false);
    if (turned && rope.interleaved) turn(values, cosines, sines, true);
    store_floats(values, y, TYPE, WIDTH, start + first, start + rope.depth);
    store_floats(values + WIDTH, y, TYPE, WIDTH, start + second, start + rope.depth);
  }
}
