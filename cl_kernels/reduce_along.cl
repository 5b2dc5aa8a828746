// reduce for contiguous lines. A team is consecutive work-items, which read consecutive packets of the line, so that
// their loads coalesce. Part of reduce_groups.cl.
#pragma once

#include "reduce_bytes.cl"
#include "reduce_parts.cl"

// Reduces all lanes of a packet whose first element is at `position` in its line.
INLINE Accumulator reduce_packet(Packet packet, uint position, ReduceTask t) {
  if (SUMS_BYTES) {
    uint pairs = 0;
    UNROLL for (int i = 0; i < WIDTH / 2; ++i) pairs += byte_pair(packet.word[i / 2], i % 2, t);
    // The high half of this sum is the total of both halves.
    return accumulator_of_bytes((pairs + (pairs << 16)) >> 16, WIDTH, 0, t);
  }
  if (USES_BYTES) {
    uint best = 0;
    UNROLL for (int lane = 0; lane < WIDTH; ++lane) best = max(best, byte_key(packet, lane, lane, t));
    return accumulator_of_bytes(best >> 24, 1, position + key_order(best), t);
  }
  Accumulator acc = accumulator_of(packet, 0, 0, t);
  UNROLL for (int lane = 1; lane < WIDTH; ++lane) acc = accumulate(acc, packet, lane, lane, t);
  if (FORM == INDEX) acc.tag += position;
  return acc;
}

// Packets that a work-item loads together. `loads_in_flight` in lib/opencl/reduce.cpp has the same number.
#define PACKETS_IN_FLIGHT 4

// Adds a member's share of the positions [begin, end) of the line at `start`, one element at a time.
INLINE Accumulator reduce_elements(Accumulator total, Input x, uint start, uint begin, uint end, uint member, uint team,
                                   ReduceTask t) {
  for (uint i = begin + member; i < end; i += team) total = merge_compensated(total, load_element(x, start + i, i, t));
  return total;
}

// The same in packets. The range must be aligned, and a whole number of packets.
INLINE Accumulator reduce_packets(Accumulator total, Input x, uint start, uint begin, uint end, uint member, uint team,
                                  ReduceTask t) {
  const uint step = team * WIDTH;
  for (uint i = begin + member * WIDTH; i < end; i += PACKETS_IN_FLIGHT * step) {
    // To keep the loads free of branches, one past the end reads the first packet again, and is not merged.
    Packet packets[PACKETS_IN_FLIGHT];
    UNROLL for (int k = 0; k < PACKETS_IN_FLIGHT; ++k) {
      packets[k] = load_aligned(x, TYPE, WIDTH, start + (i + k * step < end ? i + k * step : i));
    }
    Accumulator chunk = reduce_packet(packets[0], i, t);
    UNROLL for (int k = 1; k < PACKETS_IN_FLIGHT; ++k) {
      chunk = merge_if(i + k * step < end, chunk, reduce_packet(packets[k], i + k * step, t));
    }
    total = merge_compensated(total, chunk);
  }
  return total;
}

// The same for any range: single elements up to the first aligned address, then packets, then the elements left over.
INLINE Accumulator reduce_segment(Accumulator total, Input x, uint start, uint begin, uint end, uint member, uint team,
                                  ReduceTask t) {
  const uint to_alignment = -((uint)(size_t)x / SIZE_OF(TYPE) + start + begin) & (WIDTH - 1);
  const uint body = min(begin + to_alignment, end);
  const uint tail = end - (end - body) % WIDTH;
  if (WIDTH > 1) total = reduce_elements(total, x, start, begin, body, member, team, t);
  total = reduce_packets(total, x, start, body, tail, member, team, t);
  if (WIDTH > 1) total = reduce_elements(total, x, start, tail, end, member, team, t);
  return total;
}

// One team for each part of each output.
kernel void along_lines(INPUT(x), OUTPUT(y), ReduceTask t, Split split, global Accumulator* parts,
                        global uint* arrivals, local Accumulator* scratch) {
  OPEN(x);
  OPEN(y);
  const uint team = get_local_size(0) >> split.teams_log2;
  const uint member = get_local_id(0) & (team - 1);
  const uint team_index = get_global_id(0) >> (31 - clz(team));
  const uint output = PARTS == UNSPLIT ? team_index : team_index / split.parts;
  const uint part = team_index - output * split.parts;

  Accumulator total = empty_accumulator();
  if (output < t.outputs) {
    const Part p = part_at(part, split, t);
    for (uint matrix = p.first_matrix; matrix < p.end_matrix; ++matrix) {
      total = reduce_segment(total, x, line_start_in(matrix, output, t.length, t), p.begin, p.end, member, team, t);
    }
  }
  total = merge_team(total, 1, team, scratch);

  if (member == 0 && output < t.outputs) {
    if (PARTS == UNSPLIT) store_bits(y, OUT_TYPE, output, finish(total, t));
    if (PARTS != UNSPLIT) parts[part * t.outputs + output] = total;
  }
  merge_parts_if_last_group(y, split, parts, arrivals, scratch, t);
}
