// Loads packets of an operand that is broadcast to the output's shape.
//
// A source index is an index into the operand. A row is a stretch of consecutive outputs that read either consecutive
// elements of the operand or one element repeatedly. A span is consecutive rows that read the same. A run is a set of
// adjacent dimensions that the operand has in full. lib/opencl/elementwise.cpp works out the Layout.
#pragma once

#include "elementwise.cl"

// How a packet of the operand is read. `PacketAccess` on the host has the same order.
enum {
  DENSE,                 // At the output's own index.
  CONSECUTIVE,           // As consecutive elements.
  REPEATED,              // As one element in every lane.
  CROSSING_CONSECUTIVE,  // The same two, where a packet may cross the end of a row.
  CROSSING_REPEATED,
  SHORT_REPEATED  // Rows shorter than a packet, from one run that has at least a packet's elements.
};

// Runs alternate with broadcast dimensions, and a tensor has at most eight dimensions.
#define MAX_RUNS 4

typedef struct {
  uint access;
  Divisor row, span;  // Their lengths.
  uint run_count;
  struct {
    Divisor below, size;
    uint stride;
  } runs[MAX_RUNS];
} Layout;
CHECK_HOST_SIZE(Layout);

// The element that output `index` reads. It is inside the operand even if `index` is a little past the output's end.
INLINE uint source_index(Layout layout, uint index) {
  uint source = 0;
  UNROLL for (int r = 0; r < MAX_RUNS; ++r) {
    if (r < layout.run_count) {
      source += modulo(quotient(index, layout.runs[r].below), layout.runs[r].size) * layout.runs[r].stride;
    }
  }
  return source;
}

// Whether packet `p` cannot reuse the broadcast values of the packet before it.
INLINE bool needs_reload(Layout layout, PacketGrid grid, int p) {
  if (!SHARED || p == 0) return true;
  const uint last = packet_start(grid, p) + WIDTH - 1;
  return SHARED == 2 && modulo(last, layout.span) < last - packet_start(grid, p - 1);
}

// Where a packet lies in the operand. It is found apart from the load, so that operands of one layout share the work.
typedef struct {
  uint first;       // The source index of lane 0.
  uint lanes_left;  // Lanes until the row ends.
  uint span_left;   // And the span.
  uint next;        // The source index at which the next span starts.
} Source;

INLINE Source locate(Layout layout, PacketGrid grid, int p) {
  // A packet past the end is never stored, so it may as well read from the start.
  const uint index = packet_start(grid, p) < grid.count ? packet_start(grid, p) : 0;
  Source source = {index, 0, 0, 0};
  if (layout.access != DENSE) source.first = source_index(layout, index);
  if (WIDTH > 1 && layout.access >= CROSSING_CONSECUTIVE) {
    source.lanes_left = layout.row.value - modulo(index, layout.row);
    source.span_left = layout.span.value - modulo(index, layout.span);
    source.next = source_index(layout, index + source.span_left);
  }
  return source;
}

// A word filled with copies of one element.
INLINE uint repeated_word(Input data, int type, uint index) {
  return load_bits(data, type, index) * (SIZE_OF(type) == 1 ? 0x01010101 : SIZE_OF(type) == 2 ? 0x00010001 : 1);
}

INLINE Packet load_short_rows(Input data, int type, Layout layout, Source source) {
  // A lane is under 32 outputs from its first row's start, so 16 bits of the reciprocal divide that exactly.
  const uint reciprocal = quotient(0xFFFF, layout.row) + 1;
  const uint lanes_before = layout.row.value - source.lanes_left;
  Packet packet = {{0}};
  EACH_LANE(lane) {
    const uint index = source.first + ((lanes_before + lane) * reciprocal >> 16);
    // Past the run's end, the difference is the smaller; before it, the difference wraps around.
    put_bits(&packet, type, lane, load_bits(data, type, min(index, index - layout.runs[0].size.value)));
  }
  return packet;
}

// Unless rows are short, a packet may cross the end of one span only.
INLINE Packet load_broadcast(Input data, int type, Layout layout, Source source, PacketGrid grid) {
  if (WIDTH == 1 || layout.access <= CONSECUTIVE) return load_packet(data, type, WIDTH, source.first, 0, grid.count);
  // Short rows are never shared. Saying so keeps their code out of the kernels that share.
  if (!SHARED && layout.access == SHORT_REPEATED) return load_short_rows(data, type, layout, source);
  Packet packet = {{0}};
  if (layout.access == CROSSING_CONSECUTIVE) {
    const uint row_start = source.first + source.lanes_left - layout.row.value;
    EACH_LANE(lane) {
      if (lane == source.lanes_left) {
        source.first = lane < source.span_left ? row_start : source.next;
        source.lanes_left += layout.row.value;
      }
      put_bits(&packet, type, lane, load_bits(data, type, source.first++));
    }
    return packet;
  }
  const uint first = repeated_word(data, type, source.first);
  UNROLL for (int w = 0; w < 4; ++w) packet.word[w] = first;
  if (layout.access == CROSSING_REPEATED && source.lanes_left < WIDTH) {
    const uint next = repeated_word(data, type, source.next);
    UNROLL for (int w = 0; w < 4; ++w) {
      const int kept_bytes = max((int)source.lanes_left * SIZE_OF(type) - 4 * w, 0);
      if (kept_bytes < 4) packet.word[w] = bitselect(first, next, ~0u << (8 * kept_bytes));
    }
  }
  return packet;
}
