// The products of attention_tensor.cl by the instructions of warpgroups.cl, which read queries, keys and values from
// local memory. A warp has one band, and DEPTH and KEYS are multiples of 64.
//
// A square is 64 lines of 64 elements. Each of its lines has the eight packets in another order, which avoids bank
// conflicts. A buffer is [64 lines][64 elements][square].
#pragma once

#define SQUARE_PACKETS 512
#define PLACE(line, packet) \
  (((line) / 64 * (DEPTH / 64) + (packet) / 8) * SQUARE_PACKETS + (line) % 64 * 8 + ((packet) ^ (line)) % 8)
// The queries stay, after the ring.
#define QUERY_BUFFER BUFFERS

typedef struct {
  local uint4* lines;
} Queries;

// `line` is a multiple of 8. The top bits choose the swizzle of 128-byte rows.
INLINE ulong describe_lines(local const uint4* buffer, int line, int packet) {
  return describe_matrices(buffer, PLACE(line, packet), 64) | 1UL << 62;
}

#define BEGIN_DOTS_AS(name)                                                                                     \
  asm volatile("{ .reg .pred p; setp.eq.u32 p, 0, 0; wgmma.mma_async.sync.aligned.m64n64k16.f32." name "." name \
               " {" OPERANDS_0_TO_31 "}, %32, %33, p, 1, 1, 0, 0; }"                                            \
               : SUMS_OF_8_FRAGMENTS("+f", dots)                                                                \
               : "l"(queries), "l"(keys))

INLINE void begin_dots(float dots[8][4], ulong queries, ulong keys) {
  if (TYPE == F16) BEGIN_DOTS_AS("f16");
  if (TYPE == BF16) BEGIN_DOTS_AS("bf16");
}

// The last 1 says that the right matrices are transposed.
#define BEGIN_VALUES_AS(name)                                                                                   \
  asm volatile("{ .reg .pred p; setp.eq.u32 p, 0, 0; wgmma.mma_async.sync.aligned.m64n64k16.f32." name "." name \
               " {" OPERANDS_0_TO_31 "}, {%32, %33, %34, %35}, %36, p, 1, 1, 1; }"                              \
               : SUMS_OF_8_FRAGMENTS("+f", sums)                                                                \
               : "r"(weights.x), "r"(weights.y), "r"(weights.z), "r"(weights.w), "l"(values))

INLINE void begin_values(float sums[8][4], uint4 weights, ulong values) {
  if (TYPE == F16) BEGIN_VALUES_AS("f16");
  if (TYPE == BF16) BEGIN_VALUES_AS("bf16");
}

// `fragments` must be a compile-time constant.
INLINE void pin_all(float (*sums)[4], int fragments) {
  UNROLL for (int f = 0; f < fragments; f += 8) pin_sums(sums + f);
}

INLINE void find_dots(float dots[1][KEYS / 8][4], const Queries* queries, local const uint4* keys) {
  local const uint4* own = queries->lines + warp_index() / 4 * PLACE(64, 0);
  pin_all(dots[0], KEYS / 8);
  open_products();
  UNROLL for (int p = 0; p < DEPTH / 8; p += 2) {
    UNROLL for (int key = 0; key < KEYS; key += 64)
        begin_dots(dots[0] + key / 8, describe_lines(own, 0, p), describe_lines(keys, key, p));
  }
  commit_products();
  WAIT_FOR_PRODUCTS(0);
  pin_all(dots[0], KEYS / 8);
}

INLINE void add_values(float sums[1][DEPTH / 8][4], float weights[1][KEYS / 8][4], local const uint4* values) {
  Packet left[KEYS / 16];
  UNROLL for (int n = 0; n < KEYS / 16; ++n) left[n] = packet_of(left_weights(weights[0], 2 * n));
  // Arithmetic among the products would make each wait for the one before.
  UNROLL for (int i = 0; i < KEYS / 4; ++i) asm volatile("" : "+r"(left[i / 4].word[i % 4]));
  pin_all(sums[0], DEPTH / 8);
  open_products();
  UNROLL for (int n = 0; n < KEYS / 16; ++n) {
    UNROLL for (int p = 0; p < DEPTH / 8; p += 8)
        begin_values(sums[0] + p, words_of(left[n]), describe_lines(values, 16 * n, p));
  }
  commit_products();
  WAIT_FOR_PRODUCTS(0);
  pin_all(sums[0], DEPTH / 8);
}
