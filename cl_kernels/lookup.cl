// Any function from 8 bits to 8 bits, as a table of 256 bytes that the host fills. The bytes are not interpreted, so
// one program serves every pair of 8-bit types.
//
// Build options: LOCAL_TABLE, to cache the table in local memory; and those of elementwise.cl.
#include "elementwise.cl"

#define TABLE_WORDS (256 / 4)

kernel void lookup(INPUT(x), OUTPUT(y), PacketGrid grid, global const uint* table_words) {
  OPEN(x);
  OPEN(y);
  Packet packets[PACKETS];
  load_dense(packets, x, QASYMM8, grid);
#if LOCAL_TABLE
  local uint cached[TABLE_WORDS];
  for (uint i = get_local_id(0); i < TABLE_WORDS; i += get_local_size(0)) cached[i] = table_words[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  local const uchar* table = (local const uchar*)cached;
#else
  global const uchar* table = (global const uchar*)table_words;
#endif
  EACH_PACKET(p) {
    Packet result = {{0}};
    EACH_LANE(lane) put_bits(&result, QASYMM8, lane, table[bits_at(packets[p], QASYMM8, lane)]);
    store_dense(y, QASYMM8, grid, p, result);
  }
}
