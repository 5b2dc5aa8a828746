// Softmax with a team of items that holds a line, or a segment of one, in registers.
// Options: those of softmax_forms.cl; PACKETS for each item; WIDTH of a packet, 1 for a strided line.
#include "packets.cl"
#include "softmax_forms.cl"
#include "teams.cl"

DEFINE_TEAM_REDUCTION(team_peak, float, fmax)
DEFINE_TEAM_REDUCTION(team_total, float, add_weights)

#define HELD (PACKETS * WIDTH)

// The packets of one item: the first, the step between them, and the extent of their line.
typedef struct {
  uint first;
  uint step;
  uint begin;
  uint end;
} Share;

// Packets are aligned in the tensor and not in the line, so that lines of odd length keep wide accesses.
INLINE Share share_of(Shared s, uint line, uint first_packet, uint team) {
  if (line >= s.lines) {
    const Share nothing = {0, 0, 0, 0};
    return nothing;
  }
  if (WIDTH == 1) {
    const uint begin = line_start(s, line);
    const Share strided = {begin + first_packet * s.inner, team * s.inner, begin, begin + (s.length - 1) * s.inner + 1};
    return strided;
  }
  const uint begin = line * s.length;
  const Share share = {(begin / WIDTH + first_packet) * WIDTH, team * WIDTH, begin, begin + s.length};
  return share;
}

INLINE void load_share(Input x, Share share, float* held) {
  Packet packets[PACKETS];
  UNROLL for (int p = 0; p < PACKETS; ++p) {
    packets[p] = load_packet(x, TYPE, WIDTH, share.first + p * share.step, share.begin, share.end);
  }
  UNROLL for (int p = 0; p < PACKETS; ++p) {
    const uint at = share.first + p * share.step;
    UNROLL for (int lane = 0; lane < WIDTH; ++lane) held[p * WIDTH + lane] = float_at(packets[p], TYPE, lane);
    if (at >= share.begin && at + WIDTH <= share.end) continue;
    UNROLL for (int lane = 0; lane < WIDTH; ++lane) {
      if (at + lane - share.begin >= share.end - share.begin) held[p * WIDTH + lane] = -INFINITY;
    }
  }
}

INLINE void store_share(Output y, Share share, const float* terms, Factor factor, Shared s) {
  UNROLL for (int p = 0; p < PACKETS; ++p) {
    Packet packet = {{0}};
    UNROLL for (int lane = 0; lane < WIDTH; ++lane)
        put_bits(&packet, TYPE, lane, result_of(terms[p * WIDTH + lane], factor, s));
    store_packet(y, TYPE, WIDTH, share.first + p * share.step, share.begin, share.end, packet);
  }
}

INLINE float peak_of(const float* held) {
  float peak = NO_PEAK;
  UNROLL for (int i = 0; i < HELD; ++i) peak = fmax(peak, held[i]);
  return peak;
}

// Replaces each value with its term, and gives their total.
INLINE float make_terms(float* held, float peak, Shared s, ExpTable table) {
  float totals[2] = {0, 0};
  UNROLL for (int i = 0; i < HELD; ++i) {
    held[i] = term_of(held[i], peak, s, table);
    totals[i % 2] = add_weights(totals[i % 2], weight_of(held[i]));
  }
  return add_weights(totals[0], totals[1]);
}

// One read and one write. A group holds as many lines as it has teams.
kernel void line_per_group(INPUT(x), OUTPUT(y), Shared s, ExpTable table, uint team_log2, local uint* scratch) {
  OPEN(x);
  OPEN(y);
  const uint team = 1u << team_log2;
  const uint item = get_global_id(0);
  const Share share = share_of(s, item >> team_log2, item & (team - 1), team);
  float held[HELD];
  load_share(x, share, held);
  const float peak = team_peak(peak_of(held), team, scratch);
  const float total = team_total(make_terms(held, peak, s, table), team, scratch);
  store_share(y, share, held, factor_of(total, s), s);
}

// A longer line is cut into segments, one for each group. A summary is a peak, and the total relative to it.

INLINE Share segment_share(Shared s, uint segments, uint segment) {
  const uint items = get_local_size(0);
  return share_of(s, segment / segments, segment % segments * items * PACKETS + get_local_id(0), items);
}

INLINE float2 merged(global const float2* summaries, uint count, Shared s, local uint* scratch) {
  const uint items = get_local_size(0);
  float peak = NO_PEAK;
  for (uint i = get_local_id(0); i < count; i += items) peak = fmax(peak, summaries[i].x);
  peak = team_peak(peak, items, scratch);
  Sum sum = {0, 0};
  for (uint i = get_local_id(0); i < count; i += items)
    sum = accumulate(sum, rescaled(summaries[i].y, summaries[i].x, peak, s));
  return (float2)(peak, team_total(sum.total, items, scratch));
}

kernel void summarize_segments(INPUT(x), Shared s, ExpTable table, uint segments, global const float2* known_lines,
                               global float2* summaries, local uint* scratch) {
  OPEN(x);
  const uint segment = get_group_id(0);
  float held[HELD];
  load_share(x, segment_share(s, segments, segment), held);
  float peak = team_peak(peak_of(held), get_local_size(0), scratch);
  if (known_lines) peak = known_lines[segment / segments].x;
  const float total = team_total(make_terms(held, peak, s, table), get_local_size(0), scratch);
  if (get_local_id(0) == 0) summaries[segment] = (float2)(peak, total);
}

kernel void merge_segments(Shared s, uint segments, global const float2* summaries, global float2* lines,
                           local uint* scratch) {
  const float2 line = merged(summaries + get_group_id(0) * segments, segments, s, scratch);
  if (get_local_id(0) == 0) lines[get_group_id(0)] = line;
}

kernel void write_segments(INPUT(x), OUTPUT(y), Shared s, ExpTable table, uint segments, global const float2* summaries,
                           uint summaries_per_line, local uint* scratch) {
  OPEN(x);
  OPEN(y);
  // Last first: what was read last is still in the cache.
  const uint segment = get_num_groups(0) - 1 - get_group_id(0);
  const Share share = segment_share(s, segments, segment);
  float held[HELD];
  load_share(x, share, held);
  const float2 line = merged(summaries + segment / segments * summaries_per_line, summaries_per_line, s, scratch);
  make_terms(held, line.x, s, table);
  store_share(y, share, held, factor_of(line.y, s), s);
}
