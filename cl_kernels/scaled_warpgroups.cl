// The main loop of scaled_tensor_tiles.cl with warpgroups.cl. Warps wait only for their slices, and not for one
// another, so one warpgroup scales its sums while the tensor cores serve another.
#pragma once

#include "warpgroups.cl"

// A product covers two of a lane's columns, and a band of eight fragments.
#define BANDS (FRAGMENTS / 8)
typedef struct {
  float of[BANDS][2][8][4];
  float dots[2][8][4];  // Of the jobs in flight.
} Sums;

INLINE float sum_at(const Sums* sums, int fragment, int column, int row) {
  return sums->of[fragment / 8][column / 2][fragment % 8][column % 2 * 2 + row];
}

INLINE ulong right_matrices(local const uint4* slice, int band, int part, int h) {
  return describe_matrices(slice, (8 * band * PARTS + part) * WARP_SIZE + 16 * h, PARTS * WARP_SIZE);
}

#if IS_FLOAT(FORMAT)

INLINE void begin_products(Sums* sums, const Factors* factors, local const uint4* slice) {
  UNROLL for (int i = 0; i < 2 * BANDS; ++i) pin_sums(sums->of[i / 2][i % 2]);
  uint4 lefts[2][2];
  UNROLL for (int i = 0; i < 4; ++i) lefts[i / 2][i % 2] = gathered(left_matrix(factors->pairs[i / 2] + i % 2 * 2));
  open_products();
  UNROLL for (int h = 0; h < 2; ++h) {
    UNROLL for (int i = 0; i < 2 * BANDS; ++i)
        begin_product(sums->of[i / 2][i % 2], lefts[h][i % 2], right_matrices(slice, i / 2, 0, h), true, PAIR_TYPE);
  }
  commit_products();
}

INLINE void finish_products(Sums* sums, const Factors* factors, local const uint4* slice) {
  WAIT_FOR_PRODUCTS(0);
  UNROLL for (int i = 0; i < 2 * BANDS; ++i) pin_sums(sums->of[i / 2][i % 2]);
}

#else

// A job is one run of one band, by a left matrix: either pair of columns, or the ones that add up each row.
#define LEFTS (2 + HAS_REMAINDER)
#define JOBS (RUNS * BANDS * LEFTS)

INLINE void begin_job(float dots[8][4], int job, const Factors* factors, local const uint4* slice) {
  const int run = job / LEFTS / BANDS;
  open_products();
  UNROLL for (int part = PARTS - 1; part >= 0; --part) {
    UNROLL for (int h = run; h < run + 2 / RUNS; ++h) {
      const uint4 left =
          job % LEFTS == 2 ? (uint4)PAIR_OF_ONES(PAIR_TYPE) : left_matrix(factors->pairs[h] + job % LEFTS * 2);
      begin_product(dots, left, right_matrices(slice, job / LEFTS % BANDS, part, h), part < PARTS - 1 || h > run,
                    PAIR_TYPE);
    }
  }
  commit_products();
}

INLINE void finish_job(Sums* sums, float dots[8][4], int job, const Factors* factors) {
  const int run = job / LEFTS / BANDS;
  pin_sums(dots);
  UNROLL for (int pair = 0; pair < 2; ++pair) {
    UNROLL for (int i = 0; i < 32; ++i) {
      float* sum = &sums->of[job / LEFTS % BANDS][pair][i / 4][i % 4];
      const int column = 2 * pair + i % 4 / 2;
      if (job % LEFTS == pair) *sum = fma(dots[i / 4][i % 4], factors->scales[run][column], *sum);
      if (job % LEFTS == 2) *sum = fma(dots[i / 4][i % 4], -factors->remainders[run][column], *sum);
    }
    // Otherwise the compiler puts these sums off, and keeps every job's dots until then.
    if (job % LEFTS == pair || job % LEFTS == 2) pin_sums(sums->of[job / LEFTS % BANDS][pair]);
  }
}

INLINE void begin_products(Sums* sums, const Factors* factors, local const uint4* slice) {
  UNROLL for (int job = 0; job < 2; ++job) begin_job(sums->dots[job], job, factors, slice);
}

// Each job is scaled while the next one runs.
INLINE void finish_products(Sums* sums, const Factors* factors, local const uint4* slice) {
  UNROLL for (int job = 0; job < JOBS; ++job) {
    if (job + 1 < JOBS) WAIT_FOR_PRODUCTS(1);
    if (job + 1 == JOBS) WAIT_FOR_PRODUCTS(0);
    finish_job(sums, sums->dots[job % 2], job, factors);
    if (job + 2 < JOBS) begin_job(sums->dots[job % 2], job + 2, factors, slice);
  }
}

#endif

// A buffer has a gate that opens when it is filled, and BUFFERS further on, one that opens when every warp has read it.
INLINE void fill_buffer(Ring ring, uint slice) {
  if (get_local_id(0) == 0 && slice < ring.slices)
    begin_bulk_copy(buffer_of(ring, slice), ring.spread + (size_t)slice * SLICE_PACKETS, SLICE_PACKETS,
                    ring.gates + slice % BUFFERS);
}

INLINE void start_ring(Ring ring) {
  allow_warpgroups();
  if (get_local_id(0) < 2 * BUFFERS) start_gate(ring.gates + get_local_id(0), get_local_id(0) < BUFFERS ? 1 : WARPS);
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL for (int slice = 0; slice < BUFFERS; ++slice) fill_buffer(ring, slice);
}

INLINE void begin_slice(Sums* sums, const Factors* factors, Ring ring, uint slice) {
  wait_at(ring.gates + slice % BUFFERS, slice / BUFFERS);
  rejoin_warp();
  begin_products(sums, factors, buffer_of(ring, slice));
  // It refills the buffer of two slices ago, which the other warps have most likely left.
  if (get_local_id(0) == 0 && slice >= 2) {
    wait_at(ring.gates + BUFFERS + (slice - 2) % BUFFERS, (slice - 2) / BUFFERS);
    fill_buffer(ring, slice - 2 + BUFFERS);
  }
  rejoin_warp();
}

INLINE void finish_slice(Sums* sums, const Factors* factors, Ring ring, uint slice) {
  finish_products(sums, factors, buffer_of(ring, slice));
  if ((uint)get_local_id(0) % WARP_SIZE == 0) arrive(ring.gates + BUFFERS + slice % BUFFERS);
}
