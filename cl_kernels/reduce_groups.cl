// The reduce kernels in which a work-group cooperates. Every merge has a fixed order, so runs give the same bits.
// Options: those of reduce_forms.cl; WIDTH, the elements of a packet; PARTS, one of the three below; ONE_MATRIX.
// The last two keep the code short: with cold caches, fetching it takes a small problem longer than its data does.
#include "reduce_forms.cl"
#include "teams.cl"

// Who merges the parts of an output.
#define UNSPLIT 0
#define NEXT_LAUNCH 1
#define LAST_GROUP 2

// Keeps several loads in flight. PoCL's compiler warns of a loop that it cannot unroll.
#if NVIDIA
#define UNROLL_LOADS _Pragma("unroll 4")
#else
#define UNROLL_LOADS
#endif

// How each output's elements are cut into parts. A part is one segment of the line, in several matrices.
typedef struct {
  uint parts;
  uint segments;
  uint segment_length;
  uint matrices;
  uint side_by_side_log2;  // The items of a group that work on different outputs.
} Split;

typedef struct {
  uint begin;
  uint end;
  uint first_matrix;
  uint end_matrix;
} Part;

INLINE Part part_at(uint part, Split s, Task t) {
  const Part whole = {0, t.length, 0, ONE_MATRIX ? 1 : t.matrices};
  if (PARTS == UNSPLIT) return whole;
  const uint stack = ONE_MATRIX ? 0 : part / s.segments;
  const uint begin = (part - stack * s.segments) * s.segment_length;
  const Part p = {begin, min(begin + s.segment_length, t.length), stack * s.matrices,
                  ONE_MATRIX ? 1 : min((stack + 1) * s.matrices, t.matrices)};
  return p;
}

INLINE uint start_in(uint matrix, uint output, uint step, Task t) {
  return ONE_MATRIX ? output * step : line_start(t, output, step) + offset_of(t.reduced, matrix);
}

#if NVIDIA

INLINE Partial merge_lanes(Partial p, uint low, uint high) {
  UNROLL for (uint distance = 1; distance < 32; distance *= 2) {
    const Partial other = {AS_VALUE(swap_with_lane(as_uint(p.value), distance)),
                           IS_TAGGED ? swap_with_lane(p.tag, distance) : 0};
    p = either(distance >= low && distance < high, merge(p, other), p);
  }
  return p;
}

#endif

// Merges the items whose ids differ in the bits from `low` up to, and without, `high`. All items must call it, and
// those with none of these bits get the result.
INLINE Partial merge_items(Partial p, uint low, uint high, local Partial* scratch) {
  const uint item = get_local_id(0);
#if NVIDIA
  if (low < 32) p = merge_lanes(p, low, high);
  low = max(low, 32u);
#endif
  // Up to 32 items a round, since a barrier costs as much as many reads.
  for (; low < high; low *= 32) {
    const uint reach = min(32 * low, high);
    scratch[item] = p;
    barrier(CLK_LOCAL_MEM_FENCE);
    if ((item & (reach - low)) == 0) {
      UNROLL_LOADS for (uint other = low; other < reach; other += low) p = merge(p, scratch[item + other]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  return p;
}

// A group's neighbouring items take the outputs from `first` on, and the others share their parts.
INLINE void merge_outputs(Output y, uint first, uint side_by_side_log2, global const Partial* parts, uint count,
                          local Partial* scratch, Task t) {
  const uint side_by_side = 1u << side_by_side_log2;
  const uint member = get_local_id(0) >> side_by_side_log2;
  const uint team = get_local_size(0) >> side_by_side_log2;
  const uint output = first + (get_local_id(0) & (side_by_side - 1));
  Partial total = no_elements();
  for (uint part = output < t.outputs ? member : count; part < count; part += 8 * team) {
    Partial some[8];
    UNROLL for (int k = 0; k < 8; ++k) {
      some[k] = part + k * team < count ? parts[(part + k * team) * t.outputs + output] : no_elements();
    }
    UNROLL for (int k = 1; k < 8; ++k) some[0] = join(some[0], some[k]);
    total = accumulate(total, some[0]);
  }
  total = merge_items(total, side_by_side, get_local_size(0), scratch);
  if (member == 0 && output < t.outputs) store_bits(y, OUT_TYPE, output, result_bits(total, t));
}

// Saves a launch where the outputs fit in a group. OpenCL 1.2 itself lets no group see another's writes.
INLINE void merge_if_last(Output y, Split s, global Partial* parts, global uint* arrivals, local Partial* scratch,
                          Task t) {
#if PARTS == LAST_GROUP
  const uint last = get_num_groups(0) - 1;
  uint before;
  barrier(CLK_GLOBAL_MEM_FENCE);
  if (get_local_id(0) == 0) {
    // The last group's increment wraps to 0, ready for the next run.
    asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;" : "=r"(before) : "l"(arrivals), "r"(last) : "memory");
    scratch->tag = before;
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  before = scratch->tag;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (before == last) merge_outputs(y, 0, 32 - clz(t.outputs - 1), parts, s.parts, scratch, t);
#endif
}

// Codes are too many to convert one by one, so sums and peaks take them as unsigned bytes, four to a word.
#define IN_BYTES (IS_CODE && WIDTH >= 4 && (FORM == SUM || IS_ORDERED))
#define SUMS_BYTES (IN_BYTES && FORM == SUM)

INLINE uint unsigned_bytes(uint word, Task t) {
  return word ^ (IS_SIGNED_CODE(TYPE) ? 0x80808080u : 0) ^ (IS_ORDERED && t.sign < 0 ? ~0u : 0);
}

// Bytes 0 and 2, or 1 and 3, as 16-bit halves.
INLINE uint byte_pair(uint word, int odd, Task t) { return unsigned_bytes(word, t) >> (8 * odd) & 0x00FF00FF; }

// The largest key has the peak in its top byte. Of equal bytes, the first in an `order` of 0 to 15 wins.
INLINE uint byte_key(Packet packet, int lane, int order, Task t) {
  const uint shifted = unsigned_bytes(packet.word[lane / 4], t) << (24 - 8 * (lane % 4));
  return FORM == INDEX ? (shifted & 0xFF000000) | (15 - order) : shifted;
}

INLINE uint key_order(uint key) { return 15 - (key & 15); }

// From the sum of `count` such bytes, or from their peak and a count of 1.
INLINE Partial from_bytes(uint total, int count, uint position, Task t) {
  const float first = IS_ORDERED && t.sign < 0 ? -HIGHEST_CODE(TYPE) : LOWEST_CODE(TYPE);
  const Partial p = {bits_to_float(total, QASYMM16) + count * (first - t.zero), FORM == INDEX ? position : 0};
  return p;
}

INLINE Partial whole_packet(Packet packet, uint position, Task t) {
  if (SUMS_BYTES) {
    uint pairs = 0;
    UNROLL for (int i = 0; i < WIDTH / 2; ++i) pairs += byte_pair(packet.word[i / 2], i % 2, t);
    return from_bytes((pairs + (pairs << 16)) >> 16, WIDTH, 0, t);
  }
  if (IN_BYTES) {
    uint best = 0;
    UNROLL for (int lane = 0; lane < WIDTH; ++lane) best = max(best, byte_key(packet, lane, lane, t));
    return from_bytes(best >> 24, 1, position + key_order(best), t);
  }
  Partial p = element(packet, 0, 0, t);
  UNROLL for (int lane = 1; lane < WIDTH; ++lane) p = join(p, element(packet, lane, lane, t));
  if (FORM == INDEX) p.tag += position;
  return p;
}

#define PACKETS_IN_FLIGHT 4

// A member's share of positions [begin, end) of the line at `start`: single elements, aligned packets, single elements.
INLINE Partial add_segment(Partial total, Input x, uint start, uint begin, uint end, uint member, uint team, Task t) {
  const uint body = min(begin + (-((uint)(size_t)x / SIZE_OF(TYPE) + start + begin) & (WIDTH - 1)), end);
  const uint tail = end - (end - body) % WIDTH;
  for (uint i = begin + member; WIDTH > 1 && i < body; i += team) {
    total = accumulate(total, load_element(x, start + i, i, t));
  }
  const uint step = team * WIDTH;
  for (uint i = body + member * WIDTH; i < tail; i += PACKETS_IN_FLIGHT * step) {
    Packet packets[PACKETS_IN_FLIGHT];
    UNROLL for (int k = 0; k < PACKETS_IN_FLIGHT; ++k) {
      packets[k] = load_aligned(x, TYPE, WIDTH, start + (i + k * step < tail ? i + k * step : i));
    }
    Partial run = whole_packet(packets[0], i, t);
    UNROLL for (int k = 1; k < PACKETS_IN_FLIGHT; ++k) {
      run = join_if(i + k * step < tail, run, whole_packet(packets[k], i + k * step, t));
    }
    total = accumulate(total, run);
  }
  for (uint i = tail + member; WIDTH > 1 && i < end; i += team) {
    total = accumulate(total, load_element(x, start + i, i, t));
  }
  return total;
}

// Contiguous lines: a team of neighbouring items for each part.
kernel void along_lines(INPUT(x), OUTPUT(y), Task t, Split s, global Partial* parts, global uint* arrivals,
                        local Partial* scratch) {
  OPEN(x);
  OPEN(y);
  const uint team = get_local_size(0) >> s.side_by_side_log2;
  const uint member = get_local_id(0) & (team - 1);
  const uint job = get_global_id(0) >> (31 - clz(team));
  const uint output = PARTS == UNSPLIT ? job : job / s.parts;
  const uint part = job - output * s.parts;
  Partial total = no_elements();
  if (output < t.outputs) {
    const Part p = part_at(part, s, t);
    for (uint matrix = p.first_matrix; matrix < p.end_matrix; ++matrix) {
      total = add_segment(total, x, start_in(matrix, output, t.length, t), p.begin, p.end, member, team, t);
    }
  }
  total = merge_items(total, 1, team, scratch);
  if (member == 0 && output < t.outputs) {
    if (PARTS == UNSPLIT) store_bits(y, OUT_TYPE, output, result_bits(total, t));
    if (PARTS != UNSPLIT) parts[part * t.outputs + output] = total;
  }
  merge_if_last(y, s, parts, arrivals, scratch, t);
}

// Lines of up to 64 elements: a group copies its lines to local memory in packets, and each item reduces one.
kernel void short_lines(INPUT(x), OUTPUT(y), Task t, local uint4* staged) {
  OPEN(x);
  OPEN(y);
  const uint item = get_local_id(0);
  const uint group = get_local_size(0);
  const uint begin = get_group_id(0) * group * t.length;
  const uint end = min(begin + group * t.length, t.outputs * t.length);
  if (end - begin == group * t.length && group >= WIDTH && is_aligned(x, TYPE, WIDTH, begin)) {
    global const uint4* packets = (global const uint4*)(x + (size_t)begin * SIZE_OF(TYPE));
    UNROLL_LOADS for (uint i = item; i < (end - begin) / WIDTH; i += group) staged[i] = packets[i];
  } else {
    for (uint i = item; begin + i * WIDTH < end; i += group) {
      const Packet p = load_packet(x, TYPE, WIDTH, begin + i * WIDTH, begin, end);
      staged[i] = (uint4)(p.word[0], p.word[1], p.word[2], p.word[3]);
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_global_id(0) >= t.outputs) return;
  Partial total = no_elements();
  UNROLL_LOADS for (uint i = 0; i < t.length; ++i) {
    const uint at = item * t.length + i;
    const Packet p = {{SIZE_OF(TYPE) == 1   ? ((local const uchar*)staged)[at]
                       : SIZE_OF(TYPE) == 2 ? ((local const ushort*)staged)[at]
                                            : ((local const uint*)staged)[at]}};
    total = join(total, element(p, 0, i, t));
  }
  store_bits(y, OUT_TYPE, get_global_id(0), result_bits(total, t));
}

#define ROWS_IN_FLIGHT 8

// One column of the packets, which come from `row` on, `step` apart.
INLINE Partial whole_column(const Packet packets[ROWS_IN_FLIGHT], int lane, uint row, uint step, Task t) {
  if (SUMS_BYTES) {
    uint pairs = 0;  // The same for two lanes, which the compiler sees.
    UNROLL for (int k = 0; k < ROWS_IN_FLIGHT; ++k) pairs += byte_pair(packets[k].word[lane / 4], lane % 2, t);
    return from_bytes(pairs >> (lane & 2) * 8 & 0xFFFF, ROWS_IN_FLIGHT, 0, t);
  }
  if (IN_BYTES) {
    uint best = 0;
    UNROLL for (int k = 0; k < ROWS_IN_FLIGHT; ++k) best = max(best, byte_key(packets[k], lane, k, t));
    return from_bytes(best >> 24, 1, row + key_order(best) * step, t);
  }
  Partial run = element(packets[0], lane, row, t);
  UNROLL for (int k = 1; k < ROWS_IN_FLIGHT; ++k) run = join(run, element(packets[k], lane, row + k * step, t));
  return run;
}

// Adds the rows from `row` up to `end`, `step` apart, of the columns at `start`.
INLINE void add_rows(Partial totals[WIDTH], Input x, uint start, uint row, uint end, uint step, Task t) {
  for (; WIDTH == 1 && row < end; row += ROWS_IN_FLIGHT * step) {
    Partial some[ROWS_IN_FLIGHT];
    UNROLL for (int k = 0; k < ROWS_IN_FLIGHT; ++k) {
      const uint own = row + k * step < end ? row + k * step : row;
      some[k] = load_element(x, start + own * t.lines, own, t);
    }
    UNROLL for (int k = 1; k < ROWS_IN_FLIGHT; ++k) some[0] = join_if(row + k * step < end, some[0], some[k]);
    totals[0] = accumulate(totals[0], some[0]);
  }
  if (WIDTH == 1) return;

  const bool aligned = is_aligned(x, TYPE, WIDTH, start);
  for (; aligned && row + (ROWS_IN_FLIGHT - 1) * step < end; row += ROWS_IN_FLIGHT * step) {
    Packet packets[ROWS_IN_FLIGHT];
    UNROLL for (int k = 0; k < ROWS_IN_FLIGHT; ++k) {
      packets[k] = load_aligned(x, TYPE, WIDTH, start + (row + k * step) * t.lines);
    }
    UNROLL for (int lane = 0; lane < WIDTH; ++lane) {
      totals[lane] = accumulate(totals[lane], whole_column(packets, lane, row, step, t));
    }
  }
  if (aligned && row < end) {
    Packet packets[ROWS_IN_FLIGHT - 1];
    UNROLL for (int k = 0; k < ROWS_IN_FLIGHT - 1; ++k) {
      packets[k] = load_aligned(x, TYPE, WIDTH, start + (row + k * step < end ? row + k * step : row) * t.lines);
    }
    Partial runs[WIDTH];
    UNROLL for (int lane = 0; lane < WIDTH; ++lane) runs[lane] = element(packets[0], lane, row, t);
    UNROLL for (int k = 1; k < ROWS_IN_FLIGHT - 1; ++k) {
      if (row + k * step >= end) break;
      UNROLL for (int lane = 0; lane < WIDTH; ++lane) {
        runs[lane] = join(runs[lane], element(packets[k], lane, row + k * step, t));
      }
    }
    UNROLL for (int lane = 0; lane < WIDTH; ++lane) totals[lane] = accumulate(totals[lane], runs[lane]);
  }
  for (; !aligned && row < end; row += step) {
    UNROLL for (int lane = 0; lane < WIDTH; ++lane) {
      totals[lane] = accumulate(totals[lane], load_element(x, start + row * t.lines + lane, row, t));
    }
  }
}

// Strided lines: an item holds WIDTH neighbours, and a group is such items side by side, times several that share rows.
kernel void across_lines(INPUT(x), OUTPUT(y), Task t, Split s, global Partial* parts, global uint* arrivals,
                         local Partial* scratch) {
  OPEN(x);
  OPEN(y);
  const uint side_by_side = 1u << s.side_by_side_log2;
  const uint member = get_local_id(0) >> s.side_by_side_log2;
  const uint tiles = (t.outputs / WIDTH + side_by_side - 1) >> s.side_by_side_log2;
  const uint part = PARTS == UNSPLIT ? 0 : get_group_id(0) / tiles;
  const uint output =
      ((get_group_id(0) - part * tiles) * side_by_side + (get_local_id(0) & (side_by_side - 1))) * WIDTH;
  Partial totals[WIDTH];
  UNROLL for (int lane = 0; lane < WIDTH; ++lane) totals[lane] = no_elements();
  if (output < t.outputs) {
    const Part p = part_at(part, s, t);
    for (uint matrix = p.first_matrix; matrix < p.end_matrix; ++matrix) {
      add_rows(totals, x, start_in(matrix, output, 1, t), p.begin + member, p.end,
               get_local_size(0) >> s.side_by_side_log2, t);
    }
  }
  UNROLL for (int lane = 0; lane < WIDTH; ++lane) {
    totals[lane] = merge_items(totals[lane], side_by_side, get_local_size(0), scratch);
  }
  const bool has_results = member == 0 && output < t.outputs;
  if (PARTS != UNSPLIT && has_results) {
    UNROLL for (int lane = 0; lane < WIDTH; ++lane) parts[part * t.outputs + output + lane] = totals[lane];
  }
  merge_if_last(y, s, parts, arrivals, scratch, t);
  if (PARTS != UNSPLIT || !has_results) return;
  const int width = WIDTH * SIZE_OF(OUT_TYPE) > 16 ? 16 / SIZE_OF(OUT_TYPE) : WIDTH;
  UNROLL for (int first = 0; first < WIDTH; first += width) {
    Packet results = {{0}};
    UNROLL for (int lane = 0; lane < width; ++lane) {
      put_bits(&results, OUT_TYPE, lane, result_bits(totals[first + lane], t));
    }
    store_packet(y, OUT_TYPE, width, output + first, 0, t.outputs, results);
  }
}

kernel void merge_parts(OUTPUT(y), Task t, Split s, global const Partial* parts, local Partial* scratch) {
  OPEN(y);
  merge_outputs(y, get_group_id(0) << s.side_by_side_log2, s.side_by_side_log2, parts, s.parts, scratch, t);
}
