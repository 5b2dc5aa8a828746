// reduce for strided lines, which are the columns of a matrix. Part of reduce_groups.cl.
//
// A work-item reads a packet from each of its rows, and keeps an accumulator for each of those WIDTH columns.
// Consecutive work-items take adjacent packets, so that their loads coalesce. The members of a team, who divide the
// rows of the same columns, are therefore `teams` work-items apart.
// If RAGGED, the last packet of a row is moved back to end with the row, and overlaps the one before it.
#pragma once

#include "reduce_bytes.cl"
#include "reduce_parts.cl"

INLINE Packet load_row(Input x, uint index) {
  return RAGGED ? load_unaligned(x, TYPE, WIDTH, index) : load_aligned(x, TYPE, WIDTH, index);
}

// Reduces one lane of packets that come from the rows row + k * step.
INLINE Accumulator reduce_column(const Packet packets[IN_FLIGHT], int lane, uint row, uint step, ReduceTask t) {
  if (SUMS_BYTES) {
    uint pairs = 0;  // Lanes 0 and 2 of a word, or 1 and 3, share this sum, and the compiler computes it once.
    UNROLL for (int k = 0; k < IN_FLIGHT; ++k) pairs += byte_pair(packets[k].word[lane / 4], lane % 2, t);
    return accumulator_of_bytes(pairs >> (lane & 2) * 8 & 0xFFFF, IN_FLIGHT, 0, t);
  }
  if (USES_BYTES) {
    uint pair = 0;
    UNROLL for (int k = 0; k < IN_FLIGHT; ++k) {
      pair = max_halves(pair, key_pair(packets[k].word[lane / 4], lane % 2, k | k << 16, t));
    }
    const uint best = pair >> (lane & 2) * 8 & 0xFFFF;
    return accumulator_of_bytes(best >> 8, 1, row + key_order(best) * step, t);
  }
  Accumulator chunk = accumulator_of(packets[0], lane, row, t);
  UNROLL for (int k = 1; k < IN_FLIGHT; ++k) chunk = accumulate(chunk, packets[k], lane, row + k * step, t);
  return chunk;
}

// The functions below add the rows row + k * step, up to `end`, of the columns at `start`.

// For a WIDTH of 1. To keep the loads free of branches, one past the end reads `row` again, and is not merged.
INLINE void reduce_narrow_rows(Accumulator* total, Input x, uint start, uint row, uint end, uint step, ReduceTask t) {
  for (; row < end; row += IN_FLIGHT * step) {
    Accumulator loaded[IN_FLIGHT];
    UNROLL for (int k = 0; k < IN_FLIGHT; ++k) {
      const uint own = row + k * step < end ? row + k * step : row;
      loaded[k] = load_element(x, start + own * t.lines, own, t);
    }
    UNROLL for (int k = 1; k < IN_FLIGHT; ++k) loaded[0] = merge_if(row + k * step < end, loaded[0], loaded[k]);
    *total = merge_compensated(*total, loaded[0]);
  }
}

// Exactly IN_FLIGHT rows, whose packets are aligned unless RAGGED.
INLINE void reduce_full_batch(Accumulator totals[WIDTH], Input x, uint start, uint row, uint step, ReduceTask t) {
  Packet packets[IN_FLIGHT];
  UNROLL for (int k = 0; k < IN_FLIGHT; ++k) packets[k] = load_row(x, start + (row + k * step) * t.lines);
  UNROLL for (int lane = 0; lane < WIDTH; ++lane) {
    totals[lane] = merge_compensated(totals[lane], reduce_column(packets, lane, row, step, t));
  }
}

// From 1 to IN_FLIGHT - 1 rows, whose packets are aligned unless RAGGED.
INLINE void reduce_last_batch(Accumulator totals[WIDTH], Input x, uint start, uint row, uint end, uint step,
                              ReduceTask t) {
  Packet packets[IN_FLIGHT - 1];
  UNROLL for (int k = 0; k < IN_FLIGHT - 1; ++k) {
    packets[k] = load_row(x, start + (row + k * step < end ? row + k * step : row) * t.lines);
  }
  Accumulator chunks[WIDTH];
  UNROLL for (int lane = 0; lane < WIDTH; ++lane) chunks[lane] = accumulator_of(packets[0], lane, row, t);
  UNROLL for (int k = 1; k < IN_FLIGHT - 1; ++k) {
    if (row + k * step >= end) break;
    UNROLL for (int lane = 0; lane < WIDTH; ++lane) {
      chunks[lane] = accumulate(chunks[lane], packets[k], lane, row + k * step, t);
    }
  }
  UNROLL for (int lane = 0; lane < WIDTH; ++lane) totals[lane] = merge_compensated(totals[lane], chunks[lane]);
}

// One row, at any alignment.
INLINE void reduce_unaligned_row(Accumulator totals[WIDTH], Input x, uint start, uint row, ReduceTask t) {
  UNROLL for (int lane = 0; lane < WIDTH; ++lane) {
    totals[lane] = merge_compensated(totals[lane], load_element(x, start + row * t.lines + lane, row, t));
  }
}

INLINE void reduce_rows(Accumulator totals[WIDTH], Input x, uint start, uint row, uint end, uint step, ReduceTask t) {
  if (WIDTH == 1) {
    reduce_narrow_rows(totals, x, start, row, end, step, t);
    return;
  }
  const bool aligned = RAGGED || is_aligned(x, TYPE, WIDTH, start);
  for (; aligned && row + (IN_FLIGHT - 1) * step < end; row += IN_FLIGHT * step) {
    reduce_full_batch(totals, x, start, row, step, t);
  }
  if (aligned && row < end) reduce_last_batch(totals, x, start, row, end, step, t);
  for (; !aligned && row < end; row += step) reduce_unaligned_row(totals, x, start, row, t);
}

// Stores the WIDTH outputs from `output` on, but for those before `own`. Indices are wider than the input's elements,
// and may need several packets.
INLINE void store_outputs(Output y, uint output, uint own, const Accumulator totals[WIDTH], ReduceTask t) {
  const int width = WIDTH * SIZE_OF(OUT_TYPE) > 16 ? 16 / SIZE_OF(OUT_TYPE) : WIDTH;
  UNROLL for (int first = 0; first < WIDTH; first += width) {
    Packet results = {{0}};
    UNROLL for (int lane = 0; lane < width; ++lane) {
      put_bits(&results, OUT_TYPE, lane, finish(totals[first + lane], t));
    }
    store_packet(y, OUT_TYPE, width, output + first, own, t.outputs, results);
  }
}

// One work-group for each part of each tile, which is a packet of outputs for each team.
kernel void across_lines(INPUT(x), OUTPUT(y), ReduceTask t, Split split, global Accumulator* parts,
                         global uint* arrivals, local Accumulator* scratch) {
  OPEN(x);
  OPEN(y);
  const uint teams = 1u << split.teams_log2;
  const uint member = get_local_id(0) >> split.teams_log2;
  const uint row_packets = (t.lines + WIDTH - 1) / WIDTH;
  const uint packets = RAGGED ? t.outputs / t.lines * row_packets : t.outputs / WIDTH;
  const uint tiles = (packets + teams - 1) >> split.teams_log2;
  const uint part = PARTS == UNSPLIT ? 0 : get_group_id(0) / tiles;
  const uint packet = (get_group_id(0) - part * tiles) * teams + (get_local_id(0) & (teams - 1));
  // The first output that is this team's own, and the first that it computes.
  const uint own = RAGGED ? packet / row_packets * t.lines + packet % row_packets * WIDTH : packet * WIDTH;
  const uint output = RAGGED ? min(own, (packet / row_packets + 1) * t.lines - WIDTH) : own;

  Accumulator totals[WIDTH];
  UNROLL for (int lane = 0; lane < WIDTH; ++lane) totals[lane] = empty_accumulator();
  if (output < t.outputs) {
    const Part p = part_at(part, split, t);
    for (uint matrix = p.first_matrix; matrix < p.end_matrix; ++matrix) {
      reduce_rows(totals, x, line_start_in(matrix, output, 1, t), p.begin + member, p.end,
                  get_local_size(0) >> split.teams_log2, t);
    }
  }
  UNROLL for (int lane = 0; lane < WIDTH; ++lane) {
    totals[lane] = merge_team(totals[lane], teams, get_local_size(0), scratch);
  }

  const bool has_results = member == 0 && output < t.outputs;
  if (PARTS != UNSPLIT && has_results) {
    UNROLL for (int lane = 0; lane < WIDTH; ++lane) {
      if (output + lane >= own) parts[part * t.outputs + output + lane] = totals[lane];
    }
  }
  merge_parts_if_last_group(y, split, parts, arrivals, scratch, t);
  if (PARTS == UNSPLIT && has_results) store_outputs(y, output, own, totals, t);
}
