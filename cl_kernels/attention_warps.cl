// The products of attention_tensor.cl, where each warp multiplies for itself and has its queries in registers.
#pragma once

// The packets of a line in local memory. The spare one avoids bank conflicts.
#define PITCH (DEPTH / 8 + 1)
#define PLACE(line, packet) ((line) * PITCH + (packet))
// The queries pass through the last buffers of the ring, while the others begin to fill.
#define QUERY_BUFFER (BUFFERS - (ROWS + KEYS - 1) / KEYS)

typedef struct {
  local uint4* lines;
  uint4 of[BANDS][DEPTH / 16];
} Queries;

// It has barriers, after which the queries' buffers are free.
INLINE void take_queries(Queries* queries) {
  WAIT_FOR_COPIES(QUERY_BUFFER);
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint lane = (uint)get_local_id(0) % WARP_SIZE;
  local const uint4* own = queries->lines + PLACE(first_own_row() + lane % 16, lane / 16);
  UNROLL for (int band = 0; band < BANDS; ++band) {
    UNROLL for (int d = 0; d < DEPTH / 16; ++d) queries->of[band][d] =
        load_matrices(own + PLACE(16 * band, 2 * d), false);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE void find_dots(float dots[BANDS][OWN_KEYS / 8][4], const Queries* queries, local const uint4* keys) {
  const uint lane = (uint)get_local_id(0) % WARP_SIZE;
  keys += (lane / 16 * 8 + lane % 8) * PITCH + lane / 8 % 2;
  UNROLL for (int d = 0; d < DEPTH / 16; ++d) {
    UNROLL for (int n = 0; n < OWN_KEYS / 8; n += 2) {
      const uint4 right = load_matrices(keys + 8 * n * PITCH + 2 * d, false);
      UNROLL for (int band = 0; band < BANDS; ++band) {
        add_matrix_product(dots[band][n], queries->of[band][d], right.xy, TYPE);
        add_matrix_product(dots[band][n + 1], queries->of[band][d], right.zw, TYPE);
      }
    }
  }
}

INLINE void add_values(float sums[BANDS][DEPTH / 8][4], float weights[BANDS][OWN_KEYS / 8][4],
                       local const uint4* values) {
  const uint lane = (uint)get_local_id(0) % WARP_SIZE;
  values += lane % 16 * PITCH + lane / 16;
  UNROLL for (int n = 0; n < OWN_KEYS / 8; n += 2) {
    uint4 left[BANDS];
    UNROLL for (int band = 0; band < BANDS; ++band) left[band] = left_weights(weights[band], n);
    UNROLL for (int d = 0; d < DEPTH / 8; d += 2) {
      const uint4 right = load_matrices(values + 8 * n * PITCH + d, true);
      UNROLL for (int band = 0; band < BANDS; ++band) {
        add_matrix_product(sums[band][d], left[band], right.xy, TYPE);
        add_matrix_product(sums[band][d + 1], left[band], right.zw, TYPE);
      }
    }
  }
}
