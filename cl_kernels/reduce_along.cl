// reduce for contiguous lines. A team is consecutive work-items, which read consecutive packets of the line, so that
// their loads coalesce. Part of reduce_groups.cl.
#pragma once

#include "reduce_bytes.cl"
#include "reduce_parts.cl"

#define ALL_LANES ((1u << WIDTH) - 1)

// Reduces the lanes in the mask `lanes`, of a packet whose first element is at `position` in its line. The position is
// negative if the packet starts in the line before.
INLINE Accumulator reduce_packet(Packet packet, uint lanes, int position, ReduceTask t) {
  if (USES_BYTES && RAGGED) packet = keep_bytes(packet, lanes, t);
  if (SUMS_BYTES) return accumulator_of_bytes(sum_of_bytes(packet, t), popcount(lanes), 0, t);
  if (USES_BYTES) {
    uint pair = 0;
    UNROLL for (int i = 0; i < WIDTH / 2; ++i) {
      const int lane = i / 2 * 4 + i % 2;
      pair = max_halves(pair, key_pair(packet.word[i / 2], i % 2, lane | (lane + 2) << 16, t));
    }
    const uint best = max(pair >> 16, pair & 0xFFFF);
    // A lane before the line wins only in a tie with position 0.
    return accumulator_of_bytes(best >> 8, 1, max(position + (int)key_order(best), 0), t);
  }
  Accumulator acc = select_accumulator(lanes & 1, accumulator_of(packet, 0, position, t), empty_accumulator());
  UNROLL for (int lane = 1; lane < WIDTH; ++lane) {
    acc = merge_if(lanes & 1u << lane, acc, accumulator_of(packet, lane, position + lane, t));
  }
  return acc;
}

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
  for (uint i = begin + member * WIDTH; i < end; i += IN_FLIGHT * step) {
    // To keep the loads free of branches, one past the end reads the first packet again, and is not merged.
    Packet packets[IN_FLIGHT];
    UNROLL for (int k = 0; k < IN_FLIGHT; ++k) {
      packets[k] = load_aligned(x, TYPE, WIDTH, start + (i + k * step < end ? i + k * step : i));
    }
    Accumulator chunk = reduce_packet(packets[0], ALL_LANES, i, t);
    UNROLL for (int k = 1; k < IN_FLIGHT; ++k) {
      chunk = merge_if(i + k * step < end, chunk, reduce_packet(packets[k], ALL_LANES, i + k * step, t));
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

// The same for a whole line that is short and RAGGED, where single elements at its ends would take most of the time.
// It reads every packet of the tensor that the line touches, and masks the lanes of other lines.
INLINE Accumulator reduce_ragged_line(Accumulator total, Input x, uint start, uint member, uint team, ReduceTask t) {
  const uint step = team * WIDTH;
  const uint end = start + t.length;
  const uint elements = t.outputs * t.matrices * t.length;
  for (uint at = (start / WIDTH + member) * WIDTH; at < end; at += IN_FLIGHT * step) {
    Packet packets[IN_FLIGHT];
    if (end + WIDTH <= elements && is_aligned(x, TYPE, WIDTH, 0)) {
      UNROLL for (int k = 0; k < IN_FLIGHT; ++k) {
        packets[k] = load_aligned(x, TYPE, WIDTH, at + k * step < end ? at + k * step : at);
      }
    } else {
      UNROLL for (int k = 0; k < IN_FLIGHT; ++k) packets[k] = load_packet(x, TYPE, WIDTH, at + k * step, start, end);
    }
    Accumulator chunk = reduce_packet(packets[0], lanes_within(WIDTH, at, start, end), at - start, t);
    UNROLL for (int k = 1; k < IN_FLIGHT; ++k) {
      const uint own = at + k * step;
      chunk = merge(chunk, reduce_packet(packets[k], lanes_within(WIDTH, own, 0, end), own - start, t));
    }
    total = merge_compensated(total, chunk);
  }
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
      const uint start = line_start_in(matrix, output, t.length, t);
      total = RAGGED ? reduce_ragged_line(total, x, start, member, team, t)
                     : reduce_segment(total, x, start, p.begin, p.end, member, team, t);
    }
  }
  total = merge_team(total, 1, team, scratch);

  if (member == 0 && output < t.outputs) {
    if (PARTS == UNSPLIT) store_bits(y, OUT_TYPE, output, finish(total, t));
    if (PARTS != UNSPLIT) parts[part * t.outputs + output] = total;
  }
  merge_parts_if_last_group(y, split, parts, arrivals, scratch, t);
}
