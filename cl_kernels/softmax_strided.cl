// Softmax along an axis that is not the innermost. Seen as a matrix, each line is a column, and adjacent lines are
// adjacent in memory.
//
// A work-item holds up to HELD rows of WIDTH adjacent lines in registers. A work-group is `across` work-items side by
// side, whose loads coalesce, times the members of a team, who divide the rows.
//
// Build options: those of softmax_forms.cl; HELD; and
//   WIDTH  divides the number of columns
//   TURNS  the packets of lines that a work-item takes, `across` packets apart
//   TEAMS  0 if a team is one work-item. As a test at run time around the barriers, it hangs PoCL's compiler.
#include "softmax_forms.cl"

// A work-item of codes has four lines, and unrolling the loops of them all costs more registers than it saves time.
#if IS_FLOAT(TYPE)
#define UNROLL_TEAM UNROLL_LOADS
#else
#define UNROLL_TEAM NO_UNROLL
#endif

// Defines a reduction over a team, whose members are `across` work-items apart. Every member gets the result. It has no
// closing barrier: peaks and totals alternate and have a scratch each, so each one's barrier protects the other's.
#define DEFINE_COLUMN_REDUCTION(name, combine)                                                                        \
  INLINE float name(float value, uint across, local float* scratch) {                                                 \
    if (!TEAMS) return value;                                                                                         \
    scratch[get_local_id(0)] = value;                                                                                 \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                                     \
    uint item = get_local_id(0) & (across - 1);                                                                       \
    value = scratch[item];                                                                                            \
    UNROLL_TEAM for (item += across; item < get_local_size(0); item += across) value = combine(value, scratch[item]); \
    return value;                                                                                                     \
  }

DEFINE_COLUMN_REDUCTION(column_peak, max_logit)
DEFINE_COLUMN_REDUCTION(column_total, add_weights)

// Replaces the logits in a work-item's rows with their results, one line at a time.
INLINE void softmax_of_rows(Packet* packets, uint rows, uint across, SoftmaxTask s, ExpTable table,
                            local float* scratch) {
  UNROLL for (int lane = 0; lane < WIDTH; ++lane) {
    float held[HELD];
    UNROLL for (int row = 0; row < HELD; ++row) {
      held[row] = is_held(row, rows) ? logit_at(packets[row], lane) : -INFINITY;
    }
    const float total = make_terms(held, column_peak(peak_of(held), across, scratch), s, table);
    const Factor factor = factor_of(column_total(total, across, scratch + get_local_size(0)), s);
    UNROLL for (int row = 0; row < HELD; ++row) put_bits(&packets[row], TYPE, lane, result_of(held[row], factor, s));
  }
}

#define EACH_TURN(turn) UNROLL for (int turn = 0; turn < TURNS; ++turn)

// Each member has `min_rows` rows, and the first `longer_members` have one more. `scratch` needs two floats for each
// work-item.
kernel void strided(INPUT(x), OUTPUT(y), SoftmaxTask s, ExpTable table, uint across_log2, uint min_rows,
                    uint longer_members, local float* scratch) {
  OPEN(x);
  OPEN(y);
  const uint across = 1u << across_log2;
  const uint member = get_local_id(0) >> across_log2;
  const uint rows = min_rows + (member < longer_members);
  const uint first_row = member * min_rows + min(member, longer_members);
  uint lines[TURNS];
  uint starts[TURNS];
  EACH_TURN(turn) {
    lines[turn] = (((uint)get_group_id(0) * TURNS + turn) * across + (get_local_id(0) & (across - 1))) * WIDTH;
    // To keep the loads free of branches, a work-item past the last line reads line 0, and a row past a work-item's
    // last reads that last row again.
    starts[turn] = line_start(s, lines[turn] < s.lines ? lines[turn] : 0) + first_row * s.inner.value;
  }
  // Rows are a whole number of packets apart, so if the tensors are aligned, every row is.
  if (!is_aligned(x, TYPE, WIDTH, 0) || !is_aligned(y, TYPE, WIDTH, 0)) {
    EACH_TURN(turn) {
      if (member > 0 || lines[turn] >= s.lines) return;
      NO_UNROLL for (int lane = 0; lane < WIDTH; ++lane) softmax_of_line(x, y, starts[turn] + lane, s, table);
    }
    return;
  }
  // The pointers advance row by row, because an address for each row would double the registers.
  const size_t row_bytes = (size_t)s.inner.value * SIZE_OF(TYPE);
  Packet packets[TURNS][HELD];
  EACH_TURN(turn) {
    Input from = x + (size_t)starts[turn] * SIZE_OF(TYPE);
    UNROLL for (int row = 0; row < HELD; ++row) {
      packets[turn][row] = load_aligned(from, TYPE, WIDTH, 0);
      from += is_held(row + 1, rows) ? row_bytes : 0;
    }
  }
  EACH_TURN(turn) {
    softmax_of_rows(packets[turn], rows, across, s, table, scratch);
    Output to = y + (size_t)starts[turn] * SIZE_OF(TYPE);
    if (lines[turn] >= s.lines) return;  // With TEAMS there is one turn, so no barrier follows.
    UNROLL for (int row = 0; row < HELD; ++row, to += row_bytes) {
      if (is_held(row, rows)) store_aligned(to, TYPE, WIDTH, 0, packets[turn][row]);
    }
  }
}
