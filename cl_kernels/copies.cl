// Copies from global to local memory that go on while a work-item computes, and take no registers. The portable twins
// are done when they return.
//
// A copy is complete only after commit_copies has closed its batch, and WAIT_FOR_COPIES has waited for that batch.
#pragma once

#include "common.cl"

#if NVIDIA >= 80

INLINE void begin_copy(local uint4* to, global const uint4* from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" : : "r"((uint)(size_t)to), "l"(from) : "memory");
}

INLINE void begin_word_copy(local uint* to, global const uint* from) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" : : "r"((uint)(size_t)to), "l"(from) : "memory");
}

// Without a branch, which would keep the compiler from placing it among other instructions.
INLINE void begin_copy_if(bool wanted, local uint4* to, global const uint4* from) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p cp.async.cg.shared.global [%0], [%1], 16; }"
               :
               : "r"((uint)(size_t)to), "l"(from), "r"((uint)wanted)
               : "memory");
}

// Gives zeros, and reads nothing, unless `wanted`.
INLINE void begin_copy_or_zeros(bool wanted, local uint4* to, global const uint4* from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"((uint)(size_t)to), "l"(from), "r"(wanted ? 16 : 0)
               : "memory");
}

INLINE void commit_copies(void) { asm volatile("cp.async.commit_group;" : : : "memory"); }

// Waits until at most the latest `batches`, a constant, are in flight.
#define WAIT_FOR_COPIES(batches) asm volatile("cp.async.wait_group %0;" : : "n"(batches) : "memory")

#else

INLINE void begin_copy(local uint4* to, global const uint4* from) { *to = *from; }
INLINE void begin_word_copy(local uint* to, global const uint* from) { *to = *from; }
INLINE void commit_copies(void) {}
#define WAIT_FOR_COPIES(batches)

#endif
