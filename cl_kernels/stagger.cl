// For work-groups that each stream through their own run of memory, all at once. Where the runs are a multiple of a
// large power of two apart, they would all wait for the same few channels of memory, at a cost of up to a sixth. So
// each starts at another place in its run, and wraps around.
#pragma once

#include "common.cl"

// The step of `run` that is taken in this turn. The golden ratio spreads any consecutive runs' starts evenly.
INLINE uint staggered_step(uint turn, uint steps, uint run) {
  const uint step = turn + mul_hi(run * 0x9E3779B9u, steps);
  return min(step, step - steps);
}
