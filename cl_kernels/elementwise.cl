// How every elementwise kernel walks its tensors. Options: WIDTH elements in a packet; PACKETS for each item.
#pragma once

#include "packets.cl"

#define EACH_PACKET(p) UNROLL for (int p = 0; p < PACKETS; ++p)
#define EACH_LANE(lane) UNROLL for (int lane = 0; lane < WIDTH; ++lane)

// Neighbouring items take neighbouring packets.
INLINE uint packet_start(int p) {
  return (((uint)get_group_id(0) * PACKETS + p) * (uint)get_local_size(0) + (uint)get_local_id(0)) * WIDTH;
}

INLINE Packet load_dense(Input data, int type, int p, uint count) {
  return load_packet(data, type, WIDTH, packet_start(p), 0, count);
}

INLINE void store_dense(Output data, int type, int p, uint count, Packet packet) {
  store_packet(data, type, WIDTH, packet_start(p), 0, count, packet);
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
