// How every elementwise kernel walks its tensors. Options: WIDTH elements in a packet; PACKETS for each item;
// SHARED if those lie so far apart that a broadcast operand is the same for all of them.
#pragma once

#include "divisor.cl"
#include "packets.cl"

#define EACH_PACKET(p) UNROLL for (int p = 0; p < PACKETS; ++p)
#define EACH_LANE(lane) UNROLL for (int lane = 0; lane < WIDTH; ++lane)

typedef struct {
  uint count;      // Of the output's elements.
  Divisor across;  // With SHARED, the packets from one of an item's to its next.
} Walk;

// Neighbouring items take neighbouring packets.
INLINE uint packet_start(Walk walk, int p) {
  const uint across = SHARED ? walk.across.value : get_local_size(0);
  const uint block = SHARED ? quotient(get_global_id(0), walk.across) : get_group_id(0);
  return ((uint)get_global_id(0) + (block * (PACKETS - 1) + p) * across) * WIDTH;
}

// One test for all of an item's packets.
INLINE bool is_whole(Input data, int type, Walk walk) {
  return packet_start(walk, PACKETS - 1) + WIDTH <= walk.count && is_aligned(data, type, WIDTH, 0);
}

INLINE void load_dense(Packet* packets, Input data, int type, Walk walk) {
  if (is_whole(data, type, walk)) {
    EACH_PACKET(p) packets[p] = load_aligned(data, type, WIDTH, packet_start(walk, p));
  } else {
    EACH_PACKET(p) packets[p] = load_packet(data, type, WIDTH, packet_start(walk, p), 0, walk.count);
  }
}

INLINE void store_dense(Output data, int type, Walk walk, int p, Packet packet) {
  if (is_whole(data, type, walk)) {
    store_aligned(data, type, WIDTH, packet_start(walk, p), packet);
  } else {
    store_packet(data, type, WIDTH, packet_start(walk, p), 0, walk.count, packet);
  }
}

INLINE float clamp_keeping_nan(float x, float low, float high) { return x < low ? low : x > high ? high : x; }

// A float as it is, or a code less an offset within +-65535, exactly.
INLINE float centred_at(Packet packet, int type, int lane, int offset) {
  if (IS_FLOAT(type)) return float_at(packet, type, lane);
  return biased_code_at(packet, type, lane) - ((1 << 23) - LOWEST_CODE(type) + offset);
}

// The bits of round(steps) + offset, with halves to even, saturated. NaN counts as 0. The offset is within +-65535.
INLINE uint round_to_code(float steps, int offset, int type) {
  const float shift = offset;
  const float held = fmin(fmax(isnan(steps) ? 0 : steps, LOWEST_CODE(type) - shift), HIGHEST_CODE(type) - shift);
  return as_uint(held + 0x1.8p23f) + offset;
}
