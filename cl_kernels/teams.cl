// Reductions across a team: the work-items that share one line. Here a team is a power of two of consecutive
// work-items, and a work-group holds a whole number of teams. A member is a work-item's index in its team.
//
// DEFINE_TEAM_REDUCTION defines `T name(T value, uint team, local uint* scratch)` for a 32-bit T, where `team` is the
// team's size. Every member gets the result. It contains barriers, so every work-item of the group must call it.
// `scratch` needs a word for each work-item, and is free again on return.
#pragma once

#include "common.cl"

#if NVIDIA

// The `value` of the warp lane whose index is this one's xor `lane_mask`. The whole warp must call it.
INLINE uint swap_with_lane(uint value, uint lane_mask) {
  asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, 0xFFFFFFFF;" : "+r"(value) : "r"(lane_mask));
  return value;
}

// Shuffles reduce within each warp. A team of several warps then exchanges one value per warp through local memory.
#define DEFINE_TEAM_REDUCTION(name, T, combine)                                                 \
  INLINE T name##_in_warp(T value, uint members) {                                              \
    UNROLL for (uint step = 1; step < WARP_SIZE; step *= 2) {                                   \
      if (step < members) value = combine(value, as_##T(swap_with_lane(as_uint(value), step))); \
    }                                                                                           \
    return value;                                                                               \
  }                                                                                             \
  INLINE T name(T value, uint team, local uint* scratch) {                                      \
    if (team <= WARP_SIZE) return name##_in_warp(value, team);                                  \
    const uint item = get_local_id(0);                                                          \
    value = name##_in_warp(value, WARP_SIZE);                                                   \
    if (item % WARP_SIZE == 0) scratch[item / WARP_SIZE] = as_uint(value);                      \
    barrier(CLK_LOCAL_MEM_FENCE);                                                               \
    value = as_##T(scratch[(item & -team) / WARP_SIZE + (item & (team / WARP_SIZE - 1))]);      \
    barrier(CLK_LOCAL_MEM_FENCE);                                                               \
    return name##_in_warp(value, team / WARP_SIZE);                                             \
  }

#else

// A binary tree in local memory.
#define DEFINE_TEAM_REDUCTION(name, T, combine)                                                                 \
  INLINE T name(T value, uint team, local uint* scratch) {                                                      \
    const uint item = get_local_id(0);                                                                          \
    const uint member = item & (team - 1);                                                                      \
    scratch[item] = as_uint(value);                                                                             \
    for (uint step = team / 2; step > 0; step /= 2) {                                                           \
      barrier(CLK_LOCAL_MEM_FENCE);                                                                             \
      if (member < step) scratch[item] = as_uint(combine(as_##T(scratch[item]), as_##T(scratch[item + step]))); \
    }                                                                                                           \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                               \
    value = as_##T(scratch[item - member]);                                                                     \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                               \
    return value;                                                                                               \
  }

#endif
