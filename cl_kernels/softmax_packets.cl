// Softmax with a team of items that holds a line, or a segment of one, in registers.
// Options: those of softmax_forms.cl; PACKETS for each item; WIDTH of a packet, 1 for a strided line.
#define HELD (PACKETS * WIDTH)

#include "softmax_forms.cl"
#include "teams.cl"

DEFINE_TEAM_REDUCTION(team_peak, float, higher)
DEFINE_TEAM_REDUCTION(team_total, float, add_weights)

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

// A bit for each lane of the packet that belongs to the line.
INLINE uint lanes_inside(Share share, uint at) {
  return (1u << min(sub_sat(share.end, at), (uint)WIDTH)) - (1u << sub_sat(share.begin, at));
}

INLINE bool is_inside(Share share, uint at) { return at >= share.begin && at + WIDTH <= share.end; }

// A packet at the edge of a line is read whole, with its neighbour's elements, and they are then masked.
INLINE void load_share(Input x, Share share, Shared s, float* held) {
  Packet packets[PACKETS];
  UNROLL for (int p = 0; p < PACKETS; ++p) {
    const uint at = share.first + p * share.step;
    packets[p] = load_packet(x, TYPE, WIDTH, at, 0, at < share.end ? s.lines * s.length : 0);
  }
  UNROLL for (int p = 0; p < PACKETS; ++p) {
    const uint at = share.first + p * share.step;
    UNROLL for (int lane = 0; lane < WIDTH; ++lane) held[p * WIDTH + lane] = logit_at(packets[p], lane);
    if (is_inside(share, at)) continue;
    const uint inside = lanes_inside(share, at);
    UNROLL for (int lane = 0; lane < WIDTH; ++lane) {
      if ((inside & 1u << lane) == 0) held[p * WIDTH + lane] = -INFINITY;
    }
  }
}

INLINE void store_share(Output y, Share share, const float* terms, Factor factor, Shared s) {
  UNROLL for (int p = 0; p < PACKETS; ++p) {
    const uint at = share.first + p * share.step;
    uint results[WIDTH];
    UNROLL for (int lane = 0; lane < WIDTH; ++lane) results[lane] = result_of(terms[p * WIDTH + lane], factor, s);
    if (is_inside(share, at) && is_aligned(y, TYPE, WIDTH, at)) {
      Packet packet;
      UNROLL for (int lane = 0; lane < WIDTH; ++lane) put_result(&packet, lane, results[lane]);
      store_aligned(y, TYPE, WIDTH, at, packet);
    } else if (WIDTH > 1 && at < share.end) {
      const uint inside = lanes_inside(share, at);
      UNROLL for (int lane = 0; lane < WIDTH; ++lane) {
        if (inside & 1u << lane) store_bits(y + (size_t)at * SIZE_OF(TYPE), TYPE, lane, results[lane]);
      }
    }
  }
}

// One read and one write. A group holds as many lines as it has teams.
kernel void line_per_group(INPUT(x), OUTPUT(y), Shared s, ExpTable table, uint team_log2, local uint* scratch) {
  OPEN(x);
  OPEN(y);
  const uint team = 1u << team_log2;
  const uint item = get_global_id(0);
  const Share share = share_of(s, item >> team_log2, item & (team - 1), team);
  float held[HELD];
  load_share(x, share, s, held);
  const float peak = team_peak(peak_of(held), team, scratch);
  const float total = team_total(make_terms(held, peak, s, table), team, scratch);
  store_share(y, share, held, factor_of(total, s), s);
}

// A group walks through a longer line in rounds, and then back, so that its second read finds much in the cache.
kernel void line_in_two_passes(INPUT(x), OUTPUT(y), Shared s, ExpTable table, uint rounds, local uint* scratch) {
  OPEN(x);
  OPEN(y);
  const uint items = get_local_size(0);
  Share share = share_of(s, get_group_id(0), get_local_id(0), items);
  float held[HELD];
  float own_peak = NO_PEAK;
  float own_total = 0;
  for (uint round = 0; round < rounds; ++round, share.first += PACKETS * share.step) {
    load_share(x, share, s, held);
    const float raised = higher(own_peak, peak_of(held));
    own_total = rescaled(own_total, own_peak, raised, s) + make_terms(held, raised, s, table);
    own_peak = raised;
  }
  const float peak = team_peak(own_peak, items, scratch);
  const Factor factor = factor_of(team_total(rescaled(own_total, own_peak, peak, s), items, scratch), s);
  for (uint round = 0; round < rounds; ++round) {
    share.first -= PACKETS * share.step;
    load_share(x, share, s, held);
    make_terms(held, peak, s, table);
    store_share(y, share, held, factor, s);
  }
}

// A few long lines are cut into segments, one for each group. A summary is a peak, and the total relative to it.

INLINE Share segment_share(Shared s, uint segments, uint segment) {
  const uint items = get_local_size(0);
  return share_of(s, segment / segments, segment % segments * items * PACKETS + get_local_id(0), items);
}

INLINE float2 merged(global const float2* summaries, uint count, Shared s, local uint* scratch) {
  const uint items = get_local_size(0);
  float peak = NO_PEAK;
  for (uint i = get_local_id(0); i < count; i += items) peak = higher(peak, summaries[i].x);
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
  load_share(x, segment_share(s, segments, segment), s, held);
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
  load_share(x, share, s, held);
  const float2 line = merged(summaries + segment / segments * summaries_per_line, summaries_per_line, s, scratch);
  make_terms(held, line.x, s, table);
  store_share(y, share, held, factor_of(line.y, s), s);
}
