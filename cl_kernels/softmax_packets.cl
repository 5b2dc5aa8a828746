// The softmax kernels in which a team within one work-group shares a contiguous line:
//   line_per_group      a team holds the whole line, and reads it once
//   line_in_two_passes  a work-group reads the line twice, a part at a time
//
// Build options: those of softmax_shares.cl.
#include "softmax_shares.cl"

// A work-group has one line for each of its teams. A team's packets must cover a line.
kernel void line_per_group(INPUT(x), OUTPUT(y), SoftmaxTask s, ExpTable table, uint team_log2, local uint* scratch) {
  OPEN(x);
  OPEN(y);
  const uint team = 1u << team_log2;
  const uint item = get_global_id(0);
  const Share share = share_of(s, item >> team_log2, item & (team - 1), team);
  const uint group_elements = ((uint)get_local_size(0) >> team_log2) * s.length;
  prefetch_for_later_group(x, get_group_id(0) * group_elements, group_elements, s);
  float held[HELD];
  load_share(x, share, s, held);
  const float peak = team_peak(peak_of(held), team, scratch);
  const float total = team_total(make_terms(held, peak, s, table), team, scratch);
  store_share(y, share, held, factor_of(total, s), s);
}

// One work-group for each line. Not for FIXED_POINT, whose totals cannot be rescaled.
kernel void line_in_two_passes(INPUT(x), OUTPUT(y), SoftmaxTask s, ExpTable table, local uint* scratch) {
  OPEN(x);
  OPEN(y);
  const uint items = get_local_size(0);
  Share share = share_of(s, get_group_id(0), get_local_id(0), items);
  float held[HELD];
  float2 own = (float2)(NO_PEAK, 0);
  uint rounds = 0;
  for (; share.first < share.end; ++rounds, share.first += PACKETS * share.step) {
    load_share(x, share, s, held);
    own = add_to_summary(own, held, s);
  }
  const float2 line = group_summary(own, s, scratch);
  const Factor factor = factor_of(line.y, s);
  // Second pass: backwards, because what was read last is most likely to be in the cache.
  for (; rounds > 0; --rounds) {
    share.first -= PACKETS * share.step;
    load_share(x, share, s, held);
    make_terms(held, line.x, s, table);
    store_share(y, share, held, factor, s);
  }
}
