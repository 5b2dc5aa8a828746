// Any function from 8 bits to 8 bits, as a table. Options: those of elementwise.cl; LOCAL_TABLE.
#include "elementwise.cl"

kernel void lookup(INPUT(x), OUTPUT(y), Walk walk, global const uint* words) {
  OPEN(x);
  OPEN(y);
  Packet packets[PACKETS];
  load_dense(packets, x, QASYMM8, walk);
#if LOCAL_TABLE
  local uint staged[64];
  for (uint i = get_local_id(0); i < 64; i += get_local_size(0)) staged[i] = words[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  local const uchar* table = (local const uchar*)staged;
#else
  global const uchar* table = (global const uchar*)words;
#endif
  EACH_PACKET(p) {
    Packet result = {{0}};
    EACH_LANE(lane) put_bits(&result, QASYMM8, lane, table[bits_at(packets[p], QASYMM8, lane)]);
    store_dense(y, QASYMM8, walk, p, result);
  }
}
