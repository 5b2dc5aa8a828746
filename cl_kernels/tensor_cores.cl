// NVIDIA's tensor cores, on 16-bit floats. They need NVIDIA >= 80. The kernels that use them have the other variants of
// their operator as their portable twins.
//
// A pair is two 16-bit floats in a word. A warp multiplies a left matrix of 16 x 16 by a right one of 16 x 8, and its
// lane 4 g + t holds:
//
//   left   four pairs: rows g and g + 8 at the depths 2 t and 2 t + 1, and then both rows 8 deeper
//   right  two pairs: column g at those depths
//   sums   four floats: columns 2 t and 2 t + 1 of row g, and then of row g + 8
//
// `type` must be a compile-time constant.
#pragma once

#include "teams.cl"

#define MULTIPLY_AS(name)                                                   \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." name "." name       \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "                  \
               "{%8, %9}, {%0, %1, %2, %3};"                                \
               : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) \
               : "r"(left.x), "r"(left.y), "r"(left.z), "r"(left.w), "r"(right.x), "r"(right.y))

// The whole warp must call it. The sums are truncated, and not rounded.
INLINE void add_matrix_product(float* sums, uint4 left, uint2 right, int type) {
  if (type == F16) MULTIPLY_AS("f16");
  if (type == BF16) MULTIPLY_AS("bf16");
}

// Rounds to nearest.
INLINE uint pair_of(float first, float second, int type) {
  uint pair;
  if (type == F16) asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
  if (type == BF16) asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
  return pair;
}

// In bf16.
INLINE uint truncated_pair(float2 floats) {
  uint pair;
  asm("cvt.rz.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(floats.x), "f"(floats.y));
  return pair;
}

#define PAIR_OF_ONES(type) ((type) == F16 ? 0x3C003C00u : 0x3F803F80u)

// a * b + c.
INLINE uint pair_fma(uint a, uint b, uint c, int type) {
  if (type == F16) asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  if (type == BF16) asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  return a;
}

INLINE uint subtract_pairs(uint a, uint b, int type) { return pair_fma(b, PAIR_OF_ONES(type) | 0x80008000u, a, type); }

#define LOAD_MATRICES_AS(form)                                                            \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(a), "=r"(b), "=r"(c), "=r"(d)                                       \
               : "r"((uint)(size_t)row)                                                   \
               : "memory")

// Four matrices of 8 x 8, to whose rows the warp's lanes point in turn. Lane 4 g + t gets pair t of row g of each, or
// with `transposed`, of column g.
INLINE uint4 load_matrices(local const uint4* row, bool transposed) {
  uint a, b, c, d;
  if (transposed) LOAD_MATRICES_AS(".trans");
  if (!transposed) LOAD_MATRICES_AS("");
  return (uint4)(a, b, c, d);
}

// In its work-group. The shuffle tells the compiler that a branch on it does not diverge.
INLINE uint warp_index(void) {
  uint index = (uint)get_local_id(0) / WARP_SIZE;
  asm volatile("shfl.sync.idx.b32 %0, %0, 0, 31, 0xFFFFFFFF;" : "+r"(index));
  return index;
}

// A quad is the four lanes that have the same g. This gives the `value` of its lane t.
INLINE float from_quad(float value, uint t) {
  asm volatile("shfl.sync.idx.b32 %0, %0, %1, 0x1C1F, 0xFFFFFFFF;" : "+f"(value) : "r"(t));
  return value;
}
