// Softmax with one item for each line. Options: those of softmax_forms.cl; HELD, for short lines.
#include "softmax_forms.cl"

#ifndef HELD

// With no barrier, it is the choice on a CPU.
kernel void line_per_item(INPUT(x), OUTPUT(y), Shared s, ExpTable table) {
  OPEN(x);
  OPEN(y);
  if (get_global_id(0) < s.lines) whole_line(x, y, line_start(s, get_global_id(0)), s, table);
}

#else

#define WIDTH (16 / SIZE_OF(TYPE))
#define PACKETS ((HELD + WIDTH - 1) / WIDTH)

#if SIZE_OF(TYPE) == 1
typedef uchar Element;
#elif SIZE_OF(TYPE) == 2
typedef ushort Element;
#else
typedef uint Element;
#endif

// Lines of HELD - 7 to HELD elements. A group moves its lines through local memory, so that global accesses stay wide.
kernel void short_lines(INPUT(x), OUTPUT(y), Shared s, ExpTable table, local uint4* staged) {
  OPEN(x);
  OPEN(y);
  const uint items = get_local_size(0);
  const uint item = get_local_id(0);
  const uint begin = get_group_id(0) * items * s.length;
  const uint end = min(begin + items * s.length, s.lines * s.length);
  Packet packets[PACKETS];
  UNROLL for (int p = 0; p < PACKETS; ++p) {
    packets[p] = load_packet(x, TYPE, WIDTH, begin + WIDTH * (item + p * items), 0, end);
  }
  UNROLL for (int p = 0; p < PACKETS; ++p) {
    staged[item + p * items] = (uint4)(packets[p].word[0], packets[p].word[1], packets[p].word[2], packets[p].word[3]);
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  local Element* line = (local Element*)staged + item * s.length;
  float held[HELD];
  UNROLL for (int i = 0; i < HELD; ++i) held[i] = i < HELD - 7 || i < s.length ? logit_of(line[i]) : -INFINITY;
  const Factor factor = factor_of(make_terms(held, peak_of(held), s, table), s);
  UNROLL for (int i = 0; i < HELD; ++i) {
    if (i < HELD - 7 || i < s.length) line[i] = (Element)result_of(held[i], factor, s);
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  for (uint p = item; begin + WIDTH * p < end; p += items) {
    const uint4 words = staged[p];
    const Packet packet = {{words.x, words.y, words.z, words.w}};
    store_packet(y, TYPE, WIDTH, begin + WIDTH * p, 0, end, packet);
  }
}

#endif
