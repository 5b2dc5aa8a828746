// The product of one slice for product_tiled.cl, by the instructions of warpgroups.cl. They read both factors from
// local memory, and go on while the work-items load later slices. The weights must have no offset.
//
// A warpgroup multiplies 128 rows by 128 columns, in two products: the first two of each lane's four columns, and the
// last two. Its slice of the weights is [product, warp, column of the pair, packet, g]. The inputs are [row, packet],
// but swizzled: each pair of rows has its packets in another order, which avoids bank conflicts.
#pragma once

#include "product_fragments.cl"
#include "warpgroups.cl"

typedef struct {
  Sum of[2][FRAGMENTS][4];  // [product][fragment][column and row]
} WarpgroupSums;

INLINE uint swizzled(uint packet) { return packet ^ (packet / 8 % 4); }

#if TYPE == QASYMM8
#define WIDE_PRODUCT(operands) "m64n128k32.s32.s8.u8 " operands
#elif TYPE == QASYMM8_SIGNED
#define WIDE_PRODUCT(operands) "m64n128k32.s32.s8.s8 " operands
#elif TYPE == F16
#define WIDE_PRODUCT(operands) "m64n128k16.f32.f16.f16 " operands ", 1, 1, 0, 0"
#else
#define WIDE_PRODUCT(operands) "m64n128k16.f32.bf16.bf16 " operands ", 1, 1, 0, 0"
#endif

#define WIDE_SUMS(sums) SUMS_OF_8_FRAGMENTS(SUM_REGISTER, sums), SUMS_OF_8_FRAGMENTS(SUM_REGISTER, sums + 8)

INLINE void begin_wide_product(Sum sums[FRAGMENTS][4], ulong weights, ulong inputs) {
  asm volatile("{ .reg .pred p; setp.eq.u32 p, 0, 0; wgmma.mma_async.sync.aligned." WIDE_PRODUCT(
                   "{" OPERANDS_0_TO_31 ", " OPERANDS_32_TO_63 "}, %64, %65, p") "; }"
               : WIDE_SUMS(sums)
               : "l"(weights), "l"(inputs));
}

INLINE void begin_slice(WarpgroupSums* sums, local const uint4* inputs, local const uint4* weights) {
  // The top bits of a description choose the swizzle of 64-byte rows.
  const ulong swizzle = 2UL << 62;
  weights += (uint)get_local_id(0) / (4 * WARP_SIZE) * 512;
  open_products();
  UNROLL for (int h = 0; h < 2; ++h) {
    UNROLL for (int i = 0; i < 2; ++i) begin_wide_product(sums->of[i], describe_matrices(weights, 256 * i + 16 * h, 32),
                                                          describe_matrices(inputs, 2 * h, 32) | swizzle);
  }
  commit_products();
}

INLINE void finish_slices(WarpgroupSums* sums) {
  WAIT_FOR_PRODUCTS(0);
  // The compiler does not know that the products went on until here.
  UNROLL for (int i = 0; i < 2; ++i) asm volatile("" : WIDE_SUMS(sums->of[i]) : : "memory");
}

// `row` counts this lane's, as product_fragments.cl does.
INLINE Sum4 sums_of_row(const WarpgroupSums* sums, int row) {
  const Sum *first = sums->of[0][row / 2] + row % 2, *last = sums->of[1][row / 2] + row % 2;
  return (Sum4)(first[0], first[2], last[0], last[2]);
}

INLINE void start_sums(WarpgroupSums* sums, Sum4 initial) {
  const Sum columns[4] = {initial.x, initial.y, initial.z, initial.w};
  UNROLL for (int i = 0; i < 8 * FRAGMENTS; ++i) sums->of[i / 4 % 2][i / 8][i % 4] = columns[i % 8 / 2];
}
