// How several work-items share one output of reduce, and how their accumulators are merged. Part of reduce_groups.cl.
//
// A team of work-items in one group shares a line. If there are too few outputs to fill the device that way, each
// output is also split into parts, with a team for each. A part is one segment of the line, in a block of matrices.
// Teams then write their accumulators to parts[part * outputs + output], and those are merged afterwards.
#pragma once

#include "reduce_forms.cl"
#include "teams.cl"

// The values of PARTS.
#define UNSPLIT 0      // Each team stores its output itself.
#define NEXT_LAUNCH 1  // The kernel merge_parts merges the parts.
#define LAST_GROUP 2   // The work-group that ends last merges them. It needs NVIDIA >= 70.

// Accumulators that one work-item merges between two barriers.
#define MERGE_FAN_IN 32
// Parts that a work-item loads together, so that their latencies overlap.
#define PARTS_IN_FLIGHT 8

typedef struct {
  uint parts;     // Of each output.
  uint segments;  // Of each line.
  uint segment_length;
  uint matrices;    // In each part.
  uint teams_log2;  // Teams in a work-group.
} Split;
CHECK_HOST_SIZE(Split);

// Positions [begin, end) of the line, in the matrices [first_matrix, end_matrix).
typedef struct {
  uint begin;
  uint end;
  uint first_matrix;
  uint end_matrix;
} Part;

INLINE Part part_at(uint part, Split split, ReduceTask t) {
  const Part whole = {0, t.length, 0, ONE_MATRIX ? 1 : t.matrices};
  if (PARTS == UNSPLIT) return whole;
  const uint matrix_block = ONE_MATRIX ? 0 : part / split.segments;
  const uint begin = (part - matrix_block * split.segments) * split.segment_length;
  const Part p = {begin, min(begin + split.segment_length, t.length), matrix_block * split.matrices,
                  ONE_MATRIX ? 1 : min((matrix_block + 1) * split.matrices, t.matrices)};
  return p;
}

// The index at which an output's line starts in one of its matrices. Adjacent lines start `step` apart.
INLINE uint line_start_in(uint matrix, uint output, uint step, ReduceTask t) {
  return ONE_MATRIX ? output * step : line_start(t, output, step) + offset_of(t.reduced, matrix);
}

#if NVIDIA

// The steps of merge_team that stay within a warp, by shuffles. The whole warp must call it.
INLINE Accumulator merge_in_warp(Accumulator acc, uint low, uint high) {
  UNROLL for (uint distance = 1; distance < WARP_SIZE; distance *= 2) {
    if (distance >= high) break;
    const Accumulator other = {AS_VALUE(swap_with_lane(as_uint(acc.value), distance)),
                               MERGES_TAG ? swap_with_lane(acc.tag, distance) : 0};
    acc = select_accumulator(distance >= low, merge_unordered(acc, other), acc);
  }
  return acc;
}

#endif

// Merges the accumulators of a team whose members are `low` work-items apart and span `high`, both powers of two. The
// team's first member gets the result. Every work-item of the group must call it, and `scratch` needs an entry for
// each.
INLINE Accumulator merge_team(Accumulator acc, uint low, uint high, local Accumulator* scratch) {
  const uint item = get_local_id(0);
#if NVIDIA
  if (low < WARP_SIZE) acc = merge_in_warp(acc, low, high);
  low = max(low, (uint)WARP_SIZE);
#endif
  // A barrier costs as much as many reads of local memory, so each round merges MERGE_FAN_IN members, not two.
  for (; low < high; low *= MERGE_FAN_IN) {
    const uint reach = min(MERGE_FAN_IN * low, high);
    scratch[item] = acc;
    barrier(CLK_LOCAL_MEM_FENCE);
    if ((item & (reach - low)) == 0) {
      UNROLL_LOADS for (uint other = low; other < reach; other += low) {
        acc = merge_unordered(acc, scratch[item + other]);
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  return acc;
}

// Merges the `count` parts of each output from `first` on, one output for each team, and stores the results.
// Consecutive work-items belong to different teams, so that their loads coalesce.
INLINE void merge_parts_and_store(Output y, uint first, uint teams_log2, global const Accumulator* parts, uint count,
                                  local Accumulator* scratch, ReduceTask t) {
  const uint teams = 1u << teams_log2;
  const uint member = get_local_id(0) >> teams_log2;
  const uint team = get_local_size(0) >> teams_log2;
  const uint output = first + (get_local_id(0) & (teams - 1));
  Accumulator total = empty_accumulator();
  for (uint part = output < t.outputs ? member : count; part < count; part += PARTS_IN_FLIGHT * team) {
    Accumulator loaded[PARTS_IN_FLIGHT];
    UNROLL for (int k = 0; k < PARTS_IN_FLIGHT; ++k) {
      loaded[k] = part + k * team < count ? parts[(part + k * team) * t.outputs + output] : empty_accumulator();
    }
    UNROLL for (int k = 1; k < PARTS_IN_FLIGHT; ++k) loaded[0] = merge(loaded[0], loaded[k]);
    total = merge_compensated(total, loaded[0]);
  }
  total = merge_team(total, teams, get_local_size(0), scratch);
  if (member == 0 && output < t.outputs) store_bits(y, OUT_TYPE, output, finish(total, t));
}

// With LAST_GROUP, counts the work-groups that have written their parts, and the last one merges them, which saves a
// launch. The group needs a work-item for each output. OpenCL 1.2 does not make one group's writes visible to another,
// so this takes a PTX atomic with acquire and release semantics.
INLINE void merge_parts_if_last_group(Output y, Split split, global Accumulator* parts, global uint* arrivals,
                                      local Accumulator* scratch, ReduceTask t) {
#if PARTS == LAST_GROUP
  const uint last = get_num_groups(0) - 1;
  uint arrived_before;
  barrier(CLK_GLOBAL_MEM_FENCE);
  if (get_local_id(0) == 0) {
    // The last group's increment wraps to 0, ready for the next run.
    asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                 : "=r"(arrived_before)
                 : "l"(arrivals), "r"(last)
                 : "memory");
    scratch->tag = arrived_before;
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  arrived_before = scratch->tag;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (arrived_before == last) merge_parts_and_store(y, 0, 32 - clz(t.outputs - 1), parts, split.parts, scratch, t);
#endif
}

// The second launch, for NEXT_LAUNCH.
kernel void merge_parts(OUTPUT(y), ReduceTask t, Split split, global const Accumulator* parts,
                        local Accumulator* scratch) {
  OPEN(y);
  merge_parts_and_store(y, get_group_id(0) << split.teams_log2, split.teams_log2, parts, split.parts, scratch, t);
}
