// The softmax kernels in which a team of work-items shares a line, and each holds its share in registers. From the
// shortest lines to the longest:
//   line_per_group      a team holds the whole line, and reads it once
//   line_in_two_passes  a work-group reads the line twice, a part at a time
//   *_segments          several work-groups share the line, over several launches
//
// Build options: those of softmax_forms.cl; PACKETS for each work-item; WIDTH, the elements in a packet, which is 1 for
// strided lines.
#define HELD (PACKETS * WIDTH)

#include "softmax_forms.cl"
#include "teams.cl"

DEFINE_TEAM_REDUCTION(team_peak, float, max_logit)
DEFINE_TEAM_REDUCTION(team_total, float, add_weights)

// One work-item's packets of a line. They start at the elements first + p * step, and the line is [begin, end).
typedef struct {
  uint first;
  uint step;
  uint begin;
  uint end;
} Share;

// Packets are aligned to the tensor, not to the line, so that a line of any length gets wide accesses. The first and
// last packets of a line may therefore overlap its neighbours. A line past the end has an empty share.
INLINE Share share_of(SoftmaxTask s, uint line, uint first_packet, uint team) {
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

// A mask of the lanes that belong to the line, for the packet that starts at element `at`.
INLINE uint lanes_inside(Share share, uint at) {
  return (1u << min(sub_sat(share.end, at), (uint)WIDTH)) - (1u << sub_sat(share.begin, at));
}

INLINE bool is_inside(Share share, uint at) { return at >= share.begin && at + WIDTH <= share.end; }

// A packet at the edge of the line is read whole, and the lanes of other lines are then set to -infinity.
INLINE void load_share(Input x, Share share, SoftmaxTask s, float* held) {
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

// At the edge of the line, or without alignment, it stores single elements.
INLINE void store_share(Output y, Share share, const float* terms, Factor factor, SoftmaxTask s) {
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

// A work-group has one line for each of its teams. A team's packets must cover a line.
kernel void line_per_group(INPUT(x), OUTPUT(y), SoftmaxTask s, ExpTable table, uint team_log2, local uint* scratch) {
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

// One work-group for each line. Not for FIXED_POINT, whose totals cannot be rescaled.
kernel void line_in_two_passes(INPUT(x), OUTPUT(y), SoftmaxTask s, ExpTable table, uint rounds, local uint* scratch) {
  OPEN(x);
  OPEN(y);
  const uint items = get_local_size(0);
  Share share = share_of(s, get_group_id(0), get_local_id(0), items);
  float held[HELD];
  // First pass: a running peak and total, as in online softmax.
  float own_peak = NO_PEAK;
  float own_total = 0;
  for (uint round = 0; round < rounds; ++round, share.first += PACKETS * share.step) {
    load_share(x, share, s, held);
    const float new_peak = max_logit(own_peak, peak_of(held));
    own_total = rescale_total(own_total, own_peak, new_peak, s) + make_terms(held, new_peak, s, table);
    own_peak = new_peak;
  }
  const float peak = team_peak(own_peak, items, scratch);
  const Factor factor = factor_of(team_total(rescale_total(own_total, own_peak, peak, s), items, scratch), s);
  // Second pass: backwards, because what was read last is most likely to be in the cache.
  for (uint round = 0; round < rounds; ++round) {
    share.first -= PACKETS * share.step;
    load_share(x, share, s, held);
    make_terms(held, peak, s, table);
    store_share(y, share, held, factor, s);
  }
}

// Lines that are too long or too few for the kernels above are cut into `segments` segments, one for each work-group.
// The summary of a segment or a line is (its peak, its total relative to that peak).

INLINE Share segment_share(SoftmaxTask s, uint segments, uint segment) {
  const uint items = get_local_size(0);
  return share_of(s, segment / segments, segment % segments * items * PACKETS + get_local_id(0), items);
}

// Merges `count` summaries into one. Every work-item of the group must call it, and gets the result.
INLINE float2 merge_summaries(global const float2* summaries, uint count, SoftmaxTask s, local uint* scratch) {
  const uint items = get_local_size(0);
  float peak = NO_PEAK;
  for (uint i = get_local_id(0); i < count; i += items) peak = max_logit(peak, summaries[i].x);
  peak = team_peak(peak, items, scratch);
  Sum sum = {0, 0};
  for (uint i = get_local_id(0); i < count; i += items)
    sum = accumulate(sum, rescale_total(summaries[i].y, summaries[i].x, peak, s));
  return (float2)(peak, team_total(sum.total, items, scratch));
}

// If `line_summaries` is not null, totals are taken relative to the peak of the whole line, which it gives.
kernel void summarize_segments(INPUT(x), SoftmaxTask s, ExpTable table, uint segments,
                               global const float2* line_summaries, global float2* summaries, local uint* scratch) {
  OPEN(x);
  const uint segment = get_group_id(0);
  float held[HELD];
  load_share(x, segment_share(s, segments, segment), s, held);
  float peak = team_peak(peak_of(held), get_local_size(0), scratch);
  if (line_summaries) peak = line_summaries[segment / segments].x;
  const float total = team_total(make_terms(held, peak, s, table), get_local_size(0), scratch);
  if (get_local_id(0) == 0) summaries[segment] = (float2)(peak, total);
}

// One work-group for each line.
kernel void merge_segments(SoftmaxTask s, uint segments, global const float2* summaries, global float2* lines,
                           local uint* scratch) {
  const float2 line = merge_summaries(summaries + get_group_id(0) * segments, segments, s, scratch);
  if (get_local_id(0) == 0) lines[get_group_id(0)] = line;
}

// `summaries` has either one entry for each segment, or one for each line if merge_segments has run.
kernel void write_segments(INPUT(x), OUTPUT(y), SoftmaxTask s, ExpTable table, uint segments,
                           global const float2* summaries, uint summaries_per_line, local uint* scratch) {
  OPEN(x);
  OPEN(y);
  // In reverse order, because the segments that were summarized last are most likely to be in the cache.
  const uint segment = get_num_groups(0) - 1 - get_group_id(0);
  const Share share = segment_share(s, segments, segment);
  float held[HELD];
  load_share(x, share, s, held);
  const float2 line =
      merge_summaries(summaries + segment / segments * summaries_per_line, summaries_per_line, s, scratch);
  make_terms(held, line.x, s, table);
  store_share(y, share, held, factor_of(line.y, s), s);
}
