// The asynchronous instructions of NVIDIA's compute capability 9.0, which no other has. tensor_cores.cl defines the
// terms.
//
// A warpgroup is four consecutive warps. Each has a left matrix of its own, and together they multiply those by eight
// right matrices in local memory, while they go on with other work.
#pragma once

#include "tensor_cores.cl"

// The driver compiles for sm_90, but PTX lets a later directive widen the target. A kernel must call this first. It may
// then also declare more local memory than the driver reports, though not take more as an argument.
INLINE void widen_target(void) { asm volatile(".target sm_90a"); }

#define LOCAL_ADDRESS(pointer) ((uint)(size_t)(pointer))

// A right matrix is two blocks of [column][4 pairs], one for each half of the depth. The first matrix is at packet
// `first`, and each next one is `stride` packets on.
INLINE ulong describe_matrices(local const uint4* packets, uint first, uint stride) {
  return upsample(stride, LOCAL_ADDRESS(packets) / 16 % (1 << 14) + (8 << 16 | first));
}

// A 0 that no compiler can see through.
INLINE uint hidden_zero(void) { return (uint)get_num_groups(0) >> 30; }

#define FOUR_SUMS(kind, sums) kind((sums)[0]), kind((sums)[1]), kind((sums)[2]), kind((sums)[3])
#define SUMS_OF_2_FRAGMENTS(kind, sums) FOUR_SUMS(kind, (sums)[0]), FOUR_SUMS(kind, (sums)[1])
#define SUMS_OF_4_FRAGMENTS(kind, sums) SUMS_OF_2_FRAGMENTS(kind, sums), SUMS_OF_2_FRAGMENTS(kind, sums + 2)
#define SUMS_OF_8_FRAGMENTS(kind, sums) SUMS_OF_4_FRAGMENTS(kind, sums), SUMS_OF_4_FRAGMENTS(kind, sums + 4)
#define OPERANDS_0_TO_31                                                                                           \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, " \
  "%24, %25, %26, %27, %28, %29, %30, %31"
#define OPERANDS_32_TO_63                                                                                          \
  "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, " \
  "%54, %55, %56, %57, %58, %59, %60, %61, %62, %63"

#define BEGIN_PRODUCT_AS(name)                                                                                    \
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %37, 0; wgmma.mma_async.sync.aligned.m64n64k16.f32." name "." name \
               " {" OPERANDS_0_TO_31 "}, {%32, %33, %34, %35}, %36, p, 1, 1, 0; }"                                \
               : SUMS_OF_8_FRAGMENTS("+f", sums)                                                                  \
               : "r"(left.x), "r"(left.y), "r"(left.z), "r"(left.w), "l"(right), "r"(keeps))

// It stands between open_products and commit_products. Unless it `adds`, it overwrites the sums.
INLINE void begin_product(float sums[8][4], uint4 left, ulong right, bool adds, int type) {
  // If the assembler knew that the sums are overwritten, it would give them new registers, and then run out.
  const uint keeps = adds ? 1 : hidden_zero();
  if (type == F16) BEGIN_PRODUCT_AS("f16");
  if (type == BF16) BEGIN_PRODUCT_AS("bf16");
}

INLINE void open_products(void) { asm volatile("wgmma.fence.sync.aligned;" : : : "memory"); }
INLINE void commit_products(void) { asm volatile("wgmma.commit_group.sync.aligned;" : : : "memory"); }

// Waits until at most the latest `batches`, a constant, are in flight.
#define WAIT_FOR_PRODUCTS(batches) asm volatile("wgmma.wait_group.sync.aligned %0;" : : "n"(batches) : "memory")

// The compiler does not know that a product goes on. This keeps it from moving a use of the sums past here.
INLINE void pin_sums(float sums[8][4]) { asm volatile("" : SUMS_OF_8_FRAGMENTS("+f", sums) : : "memory"); }

// Products see what this work-item wrote to local memory only after this, and a barrier.
INLINE void show_to_products(void) { asm volatile("fence.proxy.async.shared::cta;" : : : "memory"); }

// A gate opens each time that so many arrivals, and the bytes of the copies announced to it, have come.
typedef ulong Gate;

INLINE void start_gate(local Gate* gate, uint arrivals) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1; fence.proxy.async;"
               :
               : "r"(LOCAL_ADDRESS(gate)), "r"(arrivals)
               : "memory");
}

INLINE void arrive(local Gate* gate) {
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" : : "r"(LOCAL_ADDRESS(gate)) : "memory");
}

// `opening` counts from 0, and must be the gate's latest or its next.
INLINE void wait_at(local Gate* gate, uint opening) {
  asm volatile("{ .reg .pred p; AGAIN: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra AGAIN; }"
               :
               : "r"(LOCAL_ADDRESS(gate)), "r"(opening % 2)
               : "memory");
}

// One work-item starts the whole copy, which is an arrival at the gate.
INLINE void begin_bulk_copy(local uint4* to, global const uint4* from, uint packets, local Gate* gate) {
  asm volatile(
      "mbarrier.arrive.expect_tx.shared.b64 _, [%3], %2; "
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
      :
      : "r"(LOCAL_ADDRESS(to)), "l"(from), "r"(16 * packets), "r"(LOCAL_ADDRESS(gate))
      : "memory");
}

// After a branch that only some of its lanes took.
INLINE void rejoin_warp(void) { asm volatile("bar.warp.sync 0xFFFFFFFF;" : : : "memory"); }
