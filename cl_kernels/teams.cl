// Reductions over a team: a power of two of neighbouring items in a work-group.
#pragma once

#include "common.cl"

// Defines `T name(T value, uint team, local uint* scratch)` for a 32-bit T. Every member gets the result.
// All items of the group must call it, and `scratch` has a word for each.
#if NVIDIA

INLINE uint swap_with_lane(uint value, uint lane_mask) {
  asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, 0xFFFFFFFF;" : "+r"(value) : "r"(lane_mask));
  return value;
}

#define DEFINE_TEAM_REDUCTION(name, T, combine)                                                 \
  INLINE T name##_in_warp(T value, uint members) {                                              \
    UNROLL for (uint step = 1; step < 32; step *= 2) {                                          \
      if (step < members) value = combine(value, as_##T(swap_with_lane(as_uint(value), step))); \
    }                                                                                           \
    return value;                                                                               \
  }                                                                                             \
  INLINE T name(T value, uint team, local uint* scratch) {                                      \
    if (team <= 32) return name##_in_warp(value, team);                                         \
    const uint item = get_local_id(0);                                                          \
    value = name##_in_warp(value, 32);                                                          \
    if (item % 32 == 0) scratch[item / 32] = as_uint(value);                                    \
    barrier(CLK_LOCAL_MEM_FENCE);                                                               \
    value = as_##T(scratch[(item & -team) / 32 + (item & (team / 32 - 1))]);                    \
    barrier(CLK_LOCAL_MEM_FENCE);                                                               \
    return name##_in_warp(value, team / 32);                                                    \
  }

#else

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
