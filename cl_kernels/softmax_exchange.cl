// Softmax of long contiguous lines with a single read. The work-groups of a line each keep a segment of it in
// registers, while they exchange their summaries through global memory. softmax_segments.cl is its portable twin, and
// defines those terms.
//
// Groups wait for one another, which OpenCL does not provide for. It works on NVIDIA's GPUs, because they start groups
// in order, and the host gives a line no more groups than can run at once.
//
// Build options: those of softmax_shares.cl, but not FIXED_POINT; NVIDIA >= 70; SHARES for each work-item.
#include "softmax_shares.cl"

// A total is never negative, so its sign bit is free. Each run flips it, to tell its summaries from the last run's.
// A summary is one 64-bit access, so the bit and the numbers arrive together, with no fence.
#define RUN_BIT (1UL << 63)

INLINE void publish(global ulong* slot, float2 summary, ulong run_bit) {
  const ulong bits = (as_ulong(summary) & ~RUN_BIT) | run_bit;
  asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" : : "l"(slot), "l"(bits) : "memory");
}

INLINE ulong peek(global const ulong* slot) {
  ulong bits;
  asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(bits) : "l"(slot) : "memory");
  return bits;
}

INLINE float2 await(global const ulong* slot, ulong run_bit) {
  // Should a group never start, the launch fails after some seconds, and does not hang the device.
  NO_UNROLL for (uint tries = 0; tries < 1 << 24; ++tries) {
    const ulong bits = peek(slot);
    if ((bits & RUN_BIT) == run_bit) return as_float2(bits & ~RUN_BIT);
  }
  asm volatile("trap;");
  return 0;
}

INLINE Share share_number(Share first, int number) {
  first.first += number * PACKETS * first.step;
  return first;
}

// The packets are kept as they were loaded, and unpacked twice, since floats would take up to four times the room.
INLINE float2 load_and_summarize(Input x, Share first, SoftmaxTask s, Packet packets[SHARES][PACKETS]) {
  UNROLL for (int i = 0; i < SHARES; ++i) load_packets(x, share_number(first, i), s, packets[i]);
  float2 summary = (float2)(NO_PEAK, 0);
  UNROLL for (int i = 0; i < SHARES; ++i) {
    if (share_number(first, i).first >= first.end) break;
    float held[HELD];
    unpack_logits(packets[i], share_number(first, i), held);
    summary = add_to_summary(summary, held, s);
  }
  return summary;
}

INLINE void write_results(Output y, Share first, SoftmaxTask s, Packet packets[SHARES][PACKETS], float2 line) {
  const Factor factor = factor_of(line.y, s);
  UNROLL for (int i = 0; i < SHARES; ++i) {
    if (share_number(first, i).first >= first.end) break;
    // Hides that these are the same packets, or the compiler would keep the floats after all.
    UNROLL for (int w = 0; w < 4 * PACKETS; ++w) asm volatile("" : "+r"(packets[i][w / 4].word[w % 4]));
    float held[HELD];
    unpack_logits(packets[i], share_number(first, i), held);
    make_terms(held, line.x, s, 0);
    store_share(y, share_number(first, i), held, factor, s);
  }
}

// `summaries` has an entry for each work-group, and starts as zeros. A group has at least `segments` work-items.
kernel void exchange_segments(INPUT(x), OUTPUT(y), SoftmaxTask s, uint segments, global ulong* summaries,
                              local uint* scratch) {
  OPEN(x);
  OPEN(y);
  const uint item = get_local_id(0);
  const uint items = get_local_size(0);
  const uint line = (uint)get_group_id(0) / segments;
  const uint segment = (uint)get_group_id(0) % segments;
  summaries += line * segments;
  const ulong run_bit = ~peek(summaries + segment) & RUN_BIT;

  // Each warp takes consecutive packets.
  const uint lane = item % WARP_SIZE;
  const Share first = share_of(s, line, (segment * items + item - lane) * PACKETS * SHARES + lane, WARP_SIZE);
  const uint group_first = first.first - lane * WIDTH - (item - lane) * SHARES * HELD;
  prefetch_for_later_group(x, group_first, min(items * SHARES * HELD, sub_sat(first.end, group_first)), s);

  Packet packets[SHARES][PACKETS];
  float2 summary = group_summary(load_and_summarize(x, first, s, packets), s, scratch);
  if (segments > 1) {
    if (item == 0) publish(summaries + segment, summary, run_bit);
    summary = group_summary(item < segments ? await(summaries + item, run_bit) : (float2)(NO_PEAK, 0), s, scratch);
  }
  write_results(y, first, s, packets, summary);
}
