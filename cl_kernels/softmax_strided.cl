// Softmax along a strided axis. An item holds up to HELD rows of WIDTH neighbouring lines in registers, and a group is
// `across` such items side by side, times as many as a line needs. Options: those of softmax_forms.cl; HELD; WIDTH.
#include "softmax_forms.cl"

// Defines a reduction over the items that share a line. Each gets the result.
// Peaks and totals take turns with a scratch each, so one's barrier also frees the other's scratch.
#define DEFINE_COLUMN_REDUCTION(name, combine)                                                 \
  INLINE float name(float value, uint across, local float* scratch) {                          \
    if (across == get_local_size(0)) return value;                                             \
    scratch[get_local_id(0)] = value;                                                          \
    barrier(CLK_LOCAL_MEM_FENCE);                                                              \
    uint item = get_local_id(0) & (across - 1);                                                \
    value = scratch[item];                                                                     \
    _Pragma("unroll 1") for (item += across; item < get_local_size(0); item += across) value = \
        combine(value, scratch[item]);                                                         \
    return value;                                                                              \
  }

DEFINE_COLUMN_REDUCTION(column_peak, higher)
DEFINE_COLUMN_REDUCTION(column_total, add_weights)

// Rows are shared evenly, so that only an item's last four can be spare.
INLINE bool has_row(int row, uint rows) { return row < HELD - 4 || row < rows; }

// Each item has `least_rows`, and the first `longer` of a line's have one more.
kernel void strided(INPUT(x), OUTPUT(y), Shared s, ExpTable table, uint across_log2, uint least_rows, uint longer,
                    local float* scratch) {
  OPEN(x);
  OPEN(y);
  const uint across = 1u << across_log2;
  const uint line = (get_group_id(0) * across + (get_local_id(0) & (across - 1))) * WIDTH;
  const uint member = get_local_id(0) >> across_log2;
  const uint rows = least_rows + (member < longer);
  // A spare item reads the first line, and a spare row its item's last, so that no load waits for a branch.
  const uint start = line_start(s, line < s.lines ? line : 0) + (member * least_rows + min(member, longer)) * s.inner;
  // Rows start on whole words, so one test serves them all.
  if (!is_aligned(x, TYPE, WIDTH, 0) || !is_aligned(y, TYPE, WIDTH, 0)) {
    if (member > 0 || line >= s.lines) return;
    _Pragma("unroll 1") for (int lane = 0; lane < WIDTH; ++lane) whole_line(x, y, start + lane, s, table);
    return;
  }
  // Pointers that step, since an address kept for each row would double the registers.
  const size_t row_bytes = (size_t)s.inner * SIZE_OF(TYPE);
  Input from = x + (size_t)start * SIZE_OF(TYPE);
  Output to = y + (size_t)start * SIZE_OF(TYPE);

  Packet words[HELD];
  UNROLL for (int row = 0; row < HELD; ++row) {
    words[row].word[0] = load_aligned(from, TYPE, WIDTH, 0).word[0];
    from += has_row(row + 1, rows) ? row_bytes : 0;
  }
  UNROLL for (int lane = 0; lane < WIDTH; ++lane) {
    float held[HELD];
    UNROLL for (int row = 0; row < HELD; ++row) held[row] = has_row(row, rows) ? logit_at(words[row], lane) : -INFINITY;
    const float total = make_terms(held, column_peak(peak_of(held), across, scratch), s, table);
    const Factor factor = factor_of(column_total(total, across, scratch + get_local_size(0)), s);
    UNROLL for (int row = 0; row < HELD; ++row) put_bits(&words[row], TYPE, lane, result_of(held[row], factor, s));
  }
  if (line >= s.lines) return;
  UNROLL for (int row = 0; row < HELD; ++row, to += row_bytes) {
    if (has_row(row, rows)) store_aligned(to, TYPE, WIDTH, 0, words[row]);
  }
}
