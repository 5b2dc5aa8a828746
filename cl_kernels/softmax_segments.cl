// Softmax of lines that are too long or too few for one work-group each. They are cut into `segments` segments, one for
// each work-group. The summary of a segment or a line is (its peak, its total relative to that peak).
//
// Build options: those of softmax_shares.cl.
#include "softmax_shares.cl"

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
