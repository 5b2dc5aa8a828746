// For work-groups that split a result. Each leaves its part in global memory, and the last to finish merges them, which
// takes less time than another launch. It needs NVIDIA >= 70.
#pragma once

#include "common.cl"

// Another multiprocessor wrote it, so it must not come from this one's cache.
INLINE float4 load_from_others(global const float4* at) {
  float a, b, c, d;
  asm volatile("ld.global.cg.v4.f32 {%0, %1, %2, %3}, [%4];" : "=f"(a), "=f"(b), "=f"(c), "=f"(d) : "l"(at) : "memory");
  return (float4)(a, b, c, d);
}

// Whether the other splits have all left their results. The count returns to 0, for the next run.
INLINE bool arrives_last(global uint* arrivals, uint splits, local uint* scratch) {
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  if (get_local_id(0) == 0) {
    uint before;
    asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                 : "=r"(before)
                 : "l"(arrivals), "r"(splits - 1)
                 : "memory");
    *scratch = before;
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  return *scratch == splits - 1;
}
