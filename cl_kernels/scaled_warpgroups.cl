// The main loop of scaled_tensor_tiles.cl with warpgroups.cl, for weights with scales.
//
// A warpgroup must wait for each run's product in order to scale it, and the tensor cores stay busy only if several
// others are in flight meanwhile. So two warpgroups share the same panels, each with two of a lane's four columns, and
// that leaves registers for four of them on a multiprocessor. Warps wait only for their slices, not for one another.
#pragma once

#include "warpgroups.cl"

#define ALL_WARPS (2 * WARPS)
// The slices by which loads of weights lead their use.
#define LOADS_AHEAD (SLICES > 1 ? 1 : WORDS == 4 && STEP == 4 ? 4 : 2)
// A product covers a band of eight fragments.
#define BANDS (FRAGMENTS / 8)
typedef struct {
  float of[BANDS][8][4];
  float dots[8][4];  // Of the job in flight.
} Sums;

INLINE float sum_at(const Sums* sums, int fragment, int column, int row) {
  return sums->of[fragment / 8][fragment % 8][column * 2 + row];
}

INLINE ulong right_matrices(local const uint4* buffer, int start, int band, int part, int h) {
  return describe_matrices(buffer, start + (8 * band * PARTS + part) * WARP_SIZE + 16 * h, PARTS * WARP_SIZE);
}

// A job is one run of one band, by a left matrix: the pair of columns, or the ones that add up each row.
#define LEFTS (1 + HAS_REMAINDER)
#define JOBS (RUNS * BANDS * LEFTS)

// The slice is at packet `start` of the buffer.
INLINE void begin_job(Sums* sums, int job, const Factors* factors, int first_column, local const uint4* buffer,
                      int start) {
  const int run = job / LEFTS / BANDS;
  open_products();
  UNROLL for (int part = PARTS - 1; part >= 0; --part) {
    UNROLL for (int h = run; h < run + 2 / RUNS; ++h) {
      const uint4 left = job % LEFTS ? (uint4)PAIR_OF_ONES(PAIR_TYPE) : left_matrix(factors->pairs[h] + first_column);
      begin_product(sums->dots, left, right_matrices(buffer, start, job / LEFTS % BANDS, part, h),
                    part < PARTS - 1 || h > run, PAIR_TYPE);
    }
  }
  commit_products();
}

INLINE void finish_job(Sums* sums, int job, const Factors* factors, int first_column) {
  const int run = job / LEFTS / BANDS;
  WAIT_FOR_PRODUCTS(0);
  pin_sums(sums->dots);
  UNROLL for (int i = 0; i < 32; ++i) {
    float* sum = &sums->of[job / LEFTS % BANDS][i / 4][i % 4];
    const int column = first_column + i % 4 / 2;
    const float factor = job % LEFTS ? -factors->remainders[run][column] : factors->scales[run][column];
    *sum = fma(sums->dots[i / 4][i % 4], factor, *sum);
  }
  // Otherwise the compiler puts these sums off, and keeps every job's dots until then.
  pin_sums(sums->of[job / LEFTS % BANDS]);
}

// A buffer has a gate that opens when it is filled, and BUFFERS further on, one that opens when every warp has read it.
INLINE void fill_buffer(Ring ring, uint step) {
  if (step * STEP < ring.slices)
    begin_bulk_copy(buffer_of(ring, step), ring.spread + (size_t)step * STEP * SLICE_PACKETS,
                    min(ring.slices - step * STEP, (uint)STEP) * SLICE_PACKETS, ring.gates + step % BUFFERS);
}

// The warps take turns to refill the buffer of the step before, which the others have most likely left.
INLINE void refill_behind(Ring ring, uint step) {
  if (get_local_id(0) == step % ALL_WARPS * WARP_SIZE && step > 0) {
    wait_at(ring.gates + BUFFERS + (step - 1) % BUFFERS, (step - 1) / BUFFERS);
    fill_buffer(ring, step - 1 + BUFFERS);
  }
  rejoin_warp();
}

// `first_column`, of a lane's four, must be a compile-time constant.
INLINE void add_steps(Sums* sums, int first_column, Panel panel, Ring ring) {
  StoredSlice weights[LOADS_AHEAD];
  UNROLL for (uint i = 0; i < LOADS_AHEAD; ++i) weights[i] = fetch_slice(panel, min(i, ring.slices - 1));
  NO_UNROLL for (uint step = 0; step * STEP < ring.slices; ++step) {
    wait_at(ring.gates + step % BUFFERS, step / BUFFERS);
    rejoin_warp();
    UNROLL for (int i = 0; i < STEP; ++i) {
      const uint slice = step * STEP + i;
      if (slice >= ring.slices) break;
      const Factors factors = factors_of(weights[i % LOADS_AHEAD], slice % SLICES);
      weights[i % LOADS_AHEAD] = fetch_slice(panel, min(slice + LOADS_AHEAD, ring.slices - 1));
      UNROLL for (int job = 0; job < JOBS; ++job) {
        begin_job(sums, job, &factors, first_column, buffer_of(ring, step), i * SLICE_PACKETS);
        if (job == 0 && i == STEP / 2) refill_behind(ring, step);
        finish_job(sums, job, &factors, first_column);
      }
    }
    if ((uint)get_local_id(0) % WARP_SIZE == 0) arrive(ring.gates + BUFFERS + step % BUFFERS);
  }
}

// Gives the first of the lane's columns that it computed.
INLINE uint add_slices(Sums* sums, Panel panel, Ring ring) {
  widen_target();
  if (get_local_id(0) < 2 * BUFFERS)
    start_gate(ring.gates + get_local_id(0), get_local_id(0) < BUFFERS ? 1 : ALL_WARPS);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) == 0) UNROLL for (int step = 0; step < BUFFERS; ++step) fill_buffer(ring, step);
  if (warp_index() < WARPS) {
    add_steps(sums, 0, panel, ring);
    return 0;
  }
  add_steps(sums, 2, panel, ring);
  return 2;
}
