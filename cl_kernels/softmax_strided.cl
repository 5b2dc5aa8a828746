// Softmax along a strided axis. An item holds ROWS rows of WIDTH neighbouring lines in registers, and a group is
// `across` such items side by side, times as many as a line needs. Options: those of softmax_forms.cl; ROWS; WIDTH.
#include "packets.cl"
#include "softmax_forms.cl"

// Defines a reduction over the items that share a line. Each gets the result.
#define DEFINE_COLUMN_REDUCTION(name, combine)                                                            \
  INLINE float name(float value, uint across, local float* scratch) {                                     \
    if (across == get_local_size(0)) return value;                                                        \
    scratch[get_local_id(0)] = value;                                                                     \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                         \
    uint item = get_local_id(0) & (across - 1);                                                           \
    value = scratch[item];                                                                                \
    for (item += across; item < get_local_size(0); item += across) value = combine(value, scratch[item]); \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                         \
    return value;                                                                                         \
  }

DEFINE_COLUMN_REDUCTION(column_peak, fmax)
DEFINE_COLUMN_REDUCTION(column_total, add_weights)

kernel void strided(INPUT(x), OUTPUT(y), Shared s, ExpTable table, uint across_log2, local float* scratch) {
  OPEN(x);
  OPEN(y);
  const uint across = 1u << across_log2;
  const uint line = (get_group_id(0) * across + (get_local_id(0) & (across - 1))) * WIDTH;
  const uint first_row = (get_local_id(0) >> across_log2) * ROWS;
  const uint rows = line < s.lines ? min((uint)ROWS, sub_sat(s.length, first_row)) : 0;
  const uint start = line_start(s, line) + first_row * s.inner;
  // Rows start on whole words, so one test serves them all.
  const bool aligned = is_aligned(x, TYPE, WIDTH, start) && is_aligned(y, TYPE, WIDTH, start);

  Packet words[ROWS];
  UNROLL for (int row = 0; row < ROWS; ++row) {
    words[row].word[0] = 0;
    if (aligned && row < rows) words[row] = load_aligned(x, TYPE, WIDTH, start + row * s.inner);
  }
  if (!aligned) {
    UNROLL for (int row = 0; row < ROWS; ++row) {
      if (row < rows) words[row] = load_packet(x, TYPE, WIDTH, start + row * s.inner, 0, UINT_MAX);
    }
  }

  UNROLL for (int lane = 0; lane < WIDTH; ++lane) {
    float held[ROWS];
    float peak = NO_PEAK;
    UNROLL for (int row = 0; row < ROWS; ++row) {
      held[row] = row < rows ? float_at(words[row], TYPE, lane) : -INFINITY;
      peak = fmax(peak, held[row]);
    }
    peak = column_peak(peak, across, scratch);
    float total = 0;
    UNROLL for (int row = 0; row < ROWS; ++row) {
      held[row] = term_of(held[row], peak, s, table);
      total = add_weights(total, weight_of(held[row]));
    }
    const Factor factor = factor_of(column_total(total, across, scratch), s);
    UNROLL for (int row = 0; row < ROWS; ++row) put_bits(&words[row], TYPE, lane, result_of(held[row], factor, s));
  }

  UNROLL for (int row = 0; row < ROWS; ++row) {
    if (aligned && row < rows) store_aligned(y, TYPE, WIDTH, start + row * s.inner, words[row]);
  }
  if (aligned) return;
  UNROLL for (int row = 0; row < ROWS; ++row) {
    if (row < rows) store_packet(y, TYPE, WIDTH, start + row * s.inner, 0, UINT_MAX, words[row]);
  }
}
