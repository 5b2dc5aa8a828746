// reshape: a plain copy of `count` elements. A work-item's packets are one work-group apart, so that accesses coalesce.
//
// Build options: TYPE, an integer type of the element's size; PACKETS for each work-item.
#include "packets.cl"

#define WIDTH (16 / SIZE_OF(TYPE))

kernel void copy(INPUT(x), OUTPUT(y), uint count) {
  OPEN(x);
  OPEN(y);
  const uint step = get_local_size(0) * WIDTH;
  const uint first = get_group_id(0) * PACKETS * step + get_local_id(0) * WIDTH;
  Packet packets[PACKETS];
  UNROLL for (int p = 0; p < PACKETS; ++p) packets[p] = load_packet(x, TYPE, WIDTH, first + p * step, 0, count);
  UNROLL for (int p = 0; p < PACKETS; ++p) store_packet(y, TYPE, WIDTH, first + p * step, 0, count, packets[p]);
}
