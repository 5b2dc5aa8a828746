// Packets of an operand that is broadcast to the output. lib/opencl/elementwise.cpp fills in a Layout.
#pragma once

#include "elementwise.cl"

// How a packet is read: at the output's own index; as neighbours; as one element; and the last two again, where it
// can cross the end of a row.
enum { DENSE, NEIGHBOURS, REPEATED, CROSSING_NEIGHBOURS, CROSSING_REPEATED };

typedef struct {
  uint access;
  Divisor row;
  uint run_count;
  struct {
    Divisor below, size;
    uint stride;
  } runs[4];
} Layout;

// Always inside the operand, also for an index a little past the output's end.
INLINE uint source_of(Layout layout, uint index) {
  uint source = 0;
  UNROLL for (int r = 0; r < 4; ++r) {
    if (r < layout.run_count) {
      source += modulo(quotient(index, layout.runs[r].below), layout.runs[r].size) * layout.runs[r].stride;
    }
  }
  return source;
}

// Whether packet `p` needs an operand other than the one before it.
INLINE bool moves_on(int p) { return SHARED ? p == 0 : true; }

// Where a packet lies, so that operands of one layout share the divisions.
typedef struct {
  uint first;  // The source of lane 0.
  uint left;   // Lanes until the row ends.
  uint next;   // The source of the next row's start.
} Place;

INLINE Place locate(Layout layout, Walk walk, int p) {
  // A packet past the end reads as the first one does.
  const uint index = packet_start(walk, p) < walk.count ? packet_start(walk, p) : 0;
  Place place = {index, 0, 0};
  if (layout.access != DENSE) place.first = source_of(layout, index);
  if (WIDTH > 1 && layout.access >= CROSSING_NEIGHBOURS) {
    place.left = layout.row.value - modulo(index, layout.row);
    place.next = source_of(layout, index + place.left);
  }
  return place;
}

INLINE uint repeated_word(Input data, int type, uint index) {
  return load_bits(data, type, index) * (SIZE_OF(type) == 1 ? 0x01010101 : SIZE_OF(type) == 2 ? 0x00010001 : 1);
}

INLINE Packet load_broadcast(Input data, int type, Layout layout, Place place, Walk walk) {
  if (WIDTH == 1 || layout.access <= NEIGHBOURS) return load_packet(data, type, WIDTH, place.first, 0, walk.count);
  Packet packet = {{0}};
  if (layout.access == CROSSING_NEIGHBOURS) {
    EACH_LANE(lane) {
      if (lane == place.left) {
        place.first = place.next;
        place.left += layout.row.value;
      }
      put_bits(&packet, type, lane, load_bits(data, type, place.first++));
    }
    return packet;
  }
  const uint first = repeated_word(data, type, place.first);
  UNROLL for (int w = 0; w < 4; ++w) packet.word[w] = first;
  if (layout.access == CROSSING_REPEATED && place.left < WIDTH) {
    const uint next = repeated_word(data, type, place.next);
    UNROLL for (int w = 0; w < 4; ++w) {
      const int kept_bytes = max((int)place.left * SIZE_OF(type) - 4 * w, 0);
      if (kept_bytes < 4) packet.word[w] = bitselect(first, next, ~0u << (8 * kept_bytes));
    }
  }
  return packet;
}
