// gather, with a packet for each work-item.
//
// Build options: TYPE, an integer type of the element's size; WIDTH, the elements in a packet, which divides `inner`.
#include "gather_source.cl"
#include "packets.cl"

kernel void gather_packets(INPUT(x), OUTPUT(y), INPUT(indices), Gather gather) {
  OPEN(x);
  OPEN(y);
  OPEN(indices);
  if (get_global_id(0) >= gather.items) return;
  const uint source = source_item(gather, indices, get_global_id(0));
  Packet packet = {{0}};
  if (source != OUT_OF_RANGE) packet = load_packet(x, TYPE, WIDTH, source * WIDTH, 0, UINT_MAX);
  store_packet(y, TYPE, WIDTH, get_global_id(0) * WIDTH, 0, UINT_MAX, packet);
}
