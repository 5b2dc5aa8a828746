// Softmax with one item for each line. Options: those of softmax_forms.cl.
#include "packets.cl"
#include "softmax_forms.cl"

// Any length and stride, with no barrier: the choice on a CPU.
kernel void line_per_item(INPUT(x), OUTPUT(y), Shared s, ExpTable table) {
  OPEN(x);
  OPEN(y);
  if (get_global_id(0) >= s.lines) return;
  const uint start = line_start(s, get_global_id(0));
  float peak = NO_PEAK;
  for (uint i = 0; i < s.length; ++i) peak = fmax(peak, load_float(x, TYPE, start + i * s.inner));
  Sum sum = {0, 0};
  for (uint i = 0; i < s.length; ++i) {
    sum = accumulate(sum, weight_of(term_of(load_float(x, TYPE, start + i * s.inner), peak, s, table)));
  }
  const Factor factor = factor_of(sum.total, s);
  for (uint i = 0; i < s.length; ++i) {
    const uint at = start + i * s.inner;
    store_bits(y, TYPE, at, result_of(term_of(load_float(x, TYPE, at), peak, s, table), factor, s));
  }
}

// Lines of up to 64. The group moves all its lines through local memory, so that global accesses stay wide.
kernel void short_lines(INPUT(x), OUTPUT(y), Shared s, ExpTable table, local float4* staged) {
  OPEN(x);
  OPEN(y);
  const uint items = get_local_size(0);
  const uint item = get_local_id(0);
  const uint begin = get_group_id(0) * items * s.length;
  const uint end = min(begin + items * s.length, s.lines * s.length);
  // Four loads are in flight before the first is used.
  for (uint first = item; begin + 4 * first < end; first += 4 * items) {
    Packet packets[4];
    UNROLL for (int p = 0; p < 4; ++p) packets[p] = load_packet(x, TYPE, 4, begin + 4 * (first + p * items), 0, end);
    UNROLL for (int p = 0; p < 4; ++p) {
      if (begin + 4 * (first + p * items) >= end) break;
      staged[first + p * items] = (float4)(float_at(packets[p], TYPE, 0), float_at(packets[p], TYPE, 1),
                                           float_at(packets[p], TYPE, 2), float_at(packets[p], TYPE, 3));
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  if (get_global_id(0) < s.lines) {
    local float* line = (local float*)staged + item * s.length;
    float peak = NO_PEAK;
    for (uint i = 0; i < s.length; ++i) peak = fmax(peak, line[i]);
    float total = 0;
    for (uint i = 0; i < s.length; ++i) {
      const float term = term_of(line[i], peak, s, table);
      line[i] = term;
      total = add_weights(total, weight_of(term));
    }
    const Factor factor = factor_of(total, s);
    for (uint i = 0; i < s.length; ++i) line[i] = as_float(result_of(line[i], factor, s));
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  for (uint quad = item; begin + 4 * quad < end; quad += items) {
    const uint4 bits = as_uint4(staged[quad]);
    Packet packet = {{0}};
    put_bits(&packet, TYPE, 0, bits.x);
    put_bits(&packet, TYPE, 1, bits.y);
    put_bits(&packet, TYPE, 2, bits.z);
    put_bits(&packet, TYPE, 3, bits.w);
    store_packet(y, TYPE, 4, begin + 4 * quad, 0, end, packet);
  }
}
