// A work-item's share of a softmax line: a few packets, whose logits it holds in registers.
//
// Build options: those of softmax_forms.cl; PACKETS in a share; WIDTH, the elements in a packet, which is 1 for strided
// lines.
#pragma once

#define HELD (PACKETS * WIDTH)

#include "softmax_forms.cl"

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
    const Share strided = {begin + first_packet * s.inner.value, team * s.inner.value, begin,
                           begin + (s.length - 1) * s.inner.value + 1};
    return strided;
  }
  const uint begin = line * s.length;
  const Share share = {(begin / WIDTH + first_packet) * WIDTH, team * WIDTH, begin, begin + s.length};
  return share;
}

INLINE bool is_inside(Share share, uint at) { return at >= share.begin && at + WIDTH <= share.end; }

// Prefetches for the work-group that runs a little later. This group reads `count` elements from `first` on.
INLINE void prefetch_for_later_group(Input x, uint first, uint count, SoftmaxTask s) {
  if (!NVIDIA || s.ahead == 0) return;
  const uint step = CACHE_LINE_BYTES / SIZE_OF(TYPE);
  const uint end = min(first + count + s.ahead, s.lines * s.length);
  NO_UNROLL for (uint at = first + s.ahead + get_local_id(0) * step; at < end; at += get_local_size(0) * step) {
    prefetch_line(x + (size_t)at * SIZE_OF(TYPE));
  }
}

INLINE void load_packets(Input x, Share share, SoftmaxTask s, Packet* packets) {
  UNROLL for (int p = 0; p < PACKETS; ++p) {
    const uint at = share.first + p * share.step;
    packets[p] = load_packet(x, TYPE, WIDTH, at, 0, at < share.end ? s.lines * s.length : 0);
  }
}

// A packet at the edge of the line was read whole, so the lanes of other lines are set to -infinity.
INLINE void unpack_logits(const Packet* packets, Share share, float* held) {
  UNROLL for (int p = 0; p < PACKETS; ++p) {
    const uint at = share.first + p * share.step;
    UNROLL for (int lane = 0; lane < WIDTH; ++lane) held[p * WIDTH + lane] = logit_at(packets[p], lane);
    if (is_inside(share, at)) continue;
    const uint inside = lanes_within(WIDTH, at, share.begin, share.end);
    UNROLL for (int lane = 0; lane < WIDTH; ++lane) {
      if ((inside & 1u << lane) == 0) held[p * WIDTH + lane] = -INFINITY;
    }
  }
}

INLINE void load_share(Input x, Share share, SoftmaxTask s, float* held) {
  Packet packets[PACKETS];
  load_packets(x, share, s, packets);
  unpack_logits(packets, share, held);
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
      const uint inside = lanes_within(WIDTH, at, share.begin, share.end);
      UNROLL for (int lane = 0; lane < WIDTH; ++lane) {
        if (inside & 1u << lane) store_bits(y + (size_t)at * SIZE_OF(TYPE), TYPE, lane, results[lane]);
      }
    }
  }
}

// A running peak, and the total relative to it, as in online softmax. Not for FIXED_POINT.
INLINE float2 add_to_summary(float2 summary, float* held, SoftmaxTask s) {
  const float peak = max_logit(summary.x, peak_of(held));
  return (float2)(peak, rescale_total(summary.y, summary.x, peak, s) + make_terms(held, peak, s, 0));
}

// Merges the summaries of all work-items of the group. Each must call it, and gets the result.
INLINE float2 group_summary(float2 own, SoftmaxTask s, local uint* scratch) {
  const float peak = team_peak(own.x, get_local_size(0), scratch);
  return (float2)(peak, team_total(rescale_total(own.y, own.x, peak, s), get_local_size(0), scratch));
}
