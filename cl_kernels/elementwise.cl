// How elementwise kernels divide a tensor among work-items. Each work-item loads all of its packets before it computes,
// so that the loads overlap. Consecutive work-items take consecutive packets, so that accesses coalesce.
//
// Build options:
//   WIDTH    elements in a packet
//   PACKETS  packets for each work-item
//   SHARED   0: a work-item's packets are one work-group apart.
//            1: they are `spacing` apart, chosen so that all of them need the same elements of a broadcast operand.
//            2: the same, until that operand moves on to other elements.
#pragma once

#include "divisor.cl"
#include "packets.cl"

#define EACH_PACKET(p) UNROLL for (int p = 0; p < PACKETS; ++p)
#define EACH_LANE(lane) UNROLL for (int lane = 0; lane < WIDTH; ++lane)

typedef struct {
  uint count;       // Elements in the output.
  Divisor spacing;  // In packets. Read only if SHARED.
} PacketGrid;
CHECK_HOST_SIZE(PacketGrid);

// The index of the first element of this work-item's packet `p`, which may be past the end. A block of `spacing`
// work-items covers spacing * PACKETS consecutive packets.
INLINE uint packet_start(PacketGrid grid, int p) {
  const uint spacing = SHARED ? grid.spacing.value : get_local_size(0);
  const uint block = SHARED ? quotient(get_global_id(0), grid.spacing) : get_group_id(0);
  return ((uint)get_global_id(0) + (block * (PACKETS - 1) + p) * spacing) * WIDTH;
}

// Whether all of this work-item's packets are aligned and in bounds, so that none needs a test of its own.
INLINE bool all_packets_aligned(Input data, int type, PacketGrid grid) {
  return packet_start(grid, PACKETS - 1) + WIDTH <= grid.count && is_aligned(data, type, WIDTH, 0);
}

// A dense tensor has the output's shape. Lanes past its end load as 0, and are not stored.
INLINE void load_dense(Packet* packets, Input data, int type, PacketGrid grid) {
  if (all_packets_aligned(data, type, grid)) {
    EACH_PACKET(p) packets[p] = load_aligned(data, type, WIDTH, packet_start(grid, p));
  } else {
    EACH_PACKET(p) packets[p] = load_packet(data, type, WIDTH, packet_start(grid, p), 0, grid.count);
  }
}

INLINE void store_dense(Output data, int type, PacketGrid grid, int p, Packet packet) {
  if (all_packets_aligned(data, type, grid)) {
    store_aligned(data, type, WIDTH, packet_start(grid, p), packet);
  } else {
    store_packet(data, type, WIDTH, packet_start(grid, p), 0, grid.count, packet);
  }
}

// A float unchanged, or code - offset. Exact for an offset within +-65535. Not for s32.
INLINE float less_offset_at(Packet packet, int type, int lane, int offset) {
  if (IS_FLOAT(type)) return float_at(packet, type, lane);
  return biased_code_at(packet, type, lane) - ((1 << 23) - LOWEST_CODE(type) + offset);
}

// The bits of the code round(steps) + offset, with halves to even, saturated. `steps` is a real value divided by the
// scale; NaN counts as 0. The offset must be within +-65535.
INLINE uint round_to_code(float steps, int offset, int type) {
  const float shift = offset;
  const float clamped = fmin(fmax(isnan(steps) ? 0 : steps, LOWEST_CODE(type) - shift), HIGHEST_CODE(type) - shift);
  return as_uint(clamped + ROUNDING_BIAS) + offset;
}
