// rms_norm and layer_norm. A team takes a line, and finds its mean and then the squares of the distances from that
// mean. Each member holds its first HELD packets in registers, so a line that fits is read once. The rest of a longer
// line is read again for each pass, from the cache as a rule.
//
// Build options: TYPE; WIDTH, the elements in a packet, of which a line has at least as many; RAGGED, which may be 0
// only if lines are whole packets; HELD; CENTRED, 1 for layer_norm; TEAMS, which may be 0 only if every team is one
// work-item; SPECIALIZED, 1 if the build options WEIGHTS and BIASES repeat those fields of Norm.
#include "floats.cl"

#define EACH_LANE(lane) UNROLL for (int lane = 0; lane < WIDTH; ++lane)

// Which type an optional input has.
enum { ABSENT, LIKE_INPUT, WIDE };

typedef struct {
  uint lines, length, team, weights, biases;
  float epsilon;
  uint ahead;  // Elements by which prefetches lead loads.
} Norm;
CHECK_HOST_SIZE(Norm);

// Runs `body` with each `packet` of this member's and its `index`: first those that it holds, then the others.
#define FOR_EACH_OWN_PACKET(body)                                      \
  UNROLL for (int p = 0; p < HELD; ++p) {                              \
    const uint index = first + p * step;                               \
    const Packet packet = held[p];                                     \
    if (index < end) {                                                 \
      body;                                                            \
    }                                                                  \
  }                                                                    \
  for (uint index = first + HELD * step; index < end; index += step) { \
    const Packet packet = load_packet(x, TYPE, WIDTH, index, 0, end);  \
    body;                                                              \
  }

// Runs `body` with each `element` of this member's that lies before or after the line's aligned packets.
#define FOR_EACH_OWN_LOOSE_ELEMENT(body)                            \
  for (uint i = member; RAGGED && i < loose; i += norm.team) {      \
    const uint index = i < leading ? begin + i : end + i - leading; \
    const Packet element = load_aligned(x, TYPE, 1, index);         \
    body;                                                           \
  }

INLINE float square(float x) { return x * x; }

INLINE float sum_of(Packet packet, float mean, bool squares) {
  float sum = 0;
  EACH_LANE(lane) sum += squares ? square(float_at(packet, TYPE, lane) - mean) : float_at(packet, TYPE, lane);
  return sum;
}

INLINE float mean_of_team(float sum, Norm norm, local uint* scratch) {
#if TEAMS
  sum = team_float_sum(sum, norm.team, scratch);
#endif
  return sum / norm.length;
}

// Where a packet's weights and biases are. `aligned` must be a compile-time constant.
typedef struct {
  uint first;
  bool aligned;
} Columns;

// In a ragged line, the packets of the weights are seldom aligned.
INLINE void load_columns(float* values, Input data, int type, int count, Columns columns, uint length) {
  const int width = FLOATS_IN_PACKET(type, count);
  UNROLL for (int first = 0; first < count; first += width) {
    const uint index = columns.first + first;
    const Packet packet = columns.aligned ? load_aligned(data, type, width, index)
                          : RAGGED        ? load_unaligned(data, type, width, index)
                                          : load_packet(data, type, width, index, 0, length);
    UNROLL for (int lane = 0; lane < width; ++lane) values[first + lane] = float_at(packet, type, lane);
  }
}

INLINE void load_optional(float* values, Input data, uint kind, int count, Columns columns, uint length,
                          float otherwise) {
  UNROLL for (int lane = 0; lane < count; ++lane) values[lane] = otherwise;
  if (kind == LIKE_INPUT) load_columns(values, data, TYPE, count, columns, length);
  if (TYPE != F32 && kind == WIDE) load_columns(values, data, F32, count, columns, length);
}

// Of the first `count` lanes, which must be a compile-time constant.
INLINE Packet normalized(Packet packet, int count, float mean, float factor, Input w, Input b, uint column,
                         bool aligned, Norm norm) {
  const Columns columns = {column, aligned};
  float weights[WIDTH];
  float biases[WIDTH];
  load_optional(weights, w, norm.weights, count, columns, norm.length, 1);
  load_optional(biases, b, norm.biases, count, columns, norm.length, 0);
  Packet result = {{0}};
  UNROLL for (int lane = 0; lane < count; ++lane)
      put_float(&result, TYPE, lane, (float_at(packet, TYPE, lane) - mean) * factor * weights[lane] + biases[lane]);
  return result;
}

kernel void norm_lines(INPUT(x), OUTPUT(y), INPUT(w), INPUT(b), Norm norm, local uint* scratch) {
  OPEN(x);
  OPEN(y);
  OPEN(w);
  OPEN(b);
#if SPECIALIZED
  norm.weights = WEIGHTS;
  norm.biases = BIASES;
#endif
  // A team past the last line has an empty one, since it must still reach the barriers.
  const uint line = min((uint)get_global_id(0) >> (31 - clz(norm.team)), norm.lines);
  const uint begin = line * norm.length;
  const uint length = line < norm.lines ? norm.length : 0;
  const uint leading = RAGGED ? min(-begin % WIDTH, length) : 0;
  const uint loose = RAGGED ? leading + (length - leading) % WIDTH : 0;
  const uint end = begin + leading + length - loose;  // Of the packets.
  const uint member = (uint)get_local_id(0) & (norm.team - 1);
  const uint first = begin + leading + member * WIDTH;
  const uint step = norm.team * WIDTH;
  Packet held[HELD];
  UNROLL for (int p = 0; p < HELD; ++p) held[p] = load_packet(x, TYPE, WIDTH, first + p * step, 0, end);
  // Barriers make the loads come in bursts, so each team prefetches a later line.
  if (NVIDIA) {
    const uint line_elements = CACHE_LINE_BYTES / SIZE_OF(TYPE);
    const uint last = min(begin + length + norm.ahead, norm.lines * norm.length);
    for (uint at = begin + norm.ahead + member * line_elements; at < last; at += norm.team * line_elements)
      prefetch_line(x + (size_t)at * SIZE_OF(TYPE));
  }

  float mean = 0;
#if CENTRED
  float sum = 0;
  FOR_EACH_OWN_LOOSE_ELEMENT(sum += float_at(element, TYPE, 0))
  FOR_EACH_OWN_PACKET(sum += sum_of(packet, 0, false))
  mean = mean_of_team(sum, norm, scratch);
#endif
  float squares = 0;
  FOR_EACH_OWN_LOOSE_ELEMENT(squares += square(float_at(element, TYPE, 0) - mean))
  FOR_EACH_OWN_PACKET(squares += sum_of(packet, mean, true))
  const float factor = rsqrt(mean_of_team(squares, norm, scratch) + norm.epsilon);
  // With no branch between them, the loads of several packets' weights overlap.
  if (SPECIALIZED && !RAGGED && is_aligned(y, F32, 4, 0) && is_aligned(w, F32, 4, 0) && is_aligned(b, F32, 4, 0)) {
    FOR_EACH_OWN_PACKET(
        store_aligned(y, TYPE, WIDTH, index, normalized(packet, WIDTH, mean, factor, w, b, index - begin, true, norm)))
    return;
  }
  FOR_EACH_OWN_PACKET(store_packet(y, TYPE, WIDTH, index, 0, end,
                                   normalized(packet, WIDTH, mean, factor, w, b, index - begin, false, norm)))
  FOR_EACH_OWN_LOOSE_ELEMENT(
      store_aligned(y, TYPE, 1, index, normalized(element, 1, mean, factor, w, b, index - begin, false, norm)))
}
