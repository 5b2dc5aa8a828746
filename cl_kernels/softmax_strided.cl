// Softmax along a strided axis. An item holds HELD rows of WIDTH neighbouring lines in registers, and a group is
// `across` such items side by side, times as many as a line needs. Options: those of softmax_forms.cl; HELD; WIDTH.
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

DEFINE_COLUMN_REDUCTION(column_peak, higher)
DEFINE_COLUMN_REDUCTION(column_total, add_weights)

kernel void strided(INPUT(x), OUTPUT(y), Shared s, ExpTable table, uint across_log2, local float* scratch) {
  OPEN(x);
  OPEN(y);
  const uint across = 1u << across_log2;
  const uint line = (get_group_id(0) * across + (get_local_id(0) & (across - 1))) * WIDTH;
  const uint first_row = (get_local_id(0) >> across_log2) * HELD;
  const uint rows = line < s.lines ? sub_sat(s.length, first_row) : 0;
  const uint start = line_start(s, line) + first_row * s.inner;
  // Rows start on whole words, so one test serves them all.
  const bool aligned = is_aligned(x, TYPE, WIDTH, 0) && is_aligned(y, TYPE, WIDTH, 0);
  const uint wide_rows = aligned ? rows : 0;
  // Pointers that step, since an address kept for each row would double the registers.
  const size_t row_bytes = (size_t)s.inner * SIZE_OF(TYPE);
  Input from = x + (size_t)start * SIZE_OF(TYPE);
  Output to = y + (size_t)start * SIZE_OF(TYPE);

  Packet words[HELD];
  UNROLL for (int row = 0; row < HELD; ++row, from += row_bytes) {
    words[row].word[0] = row < wide_rows ? load_aligned(from, TYPE, WIDTH, 0).word[0] : 0;
  }
  UNROLL for (int lane = 0; lane < WIDTH; ++lane) {
    float held[HELD];
    UNROLL for (int row = 0; row < HELD; ++row) held[row] = row < rows ? logit_at(words[row], lane) : -INFINITY;
    const float total = make_terms(held, column_peak(peak_of(held), across, scratch), s, table);
    const Factor factor = factor_of(column_total(total, across, scratch), s);
    UNROLL for (int row = 0; row < HELD; ++row) put_bits(&words[row], TYPE, lane, result_of(held[row], factor, s));
  }
  UNROLL for (int row = 0; row < HELD; ++row, to += row_bytes) {
    if (row < wide_rows) store_aligned(to, TYPE, WIDTH, 0, words[row]);
  }

  if (aligned || rows != s.length) return;
  _Pragma("unroll 1") for (int lane = 0; lane < WIDTH; ++lane) whole_line(x, y, start + lane, s, table);
}
