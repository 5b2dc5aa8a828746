// requantize: the output stage as an operator of its own. It adds a bias to int32 sums, rescales them, and stores
// codes.
//
// Build options: TYPE, the output's; and those of elementwise.cl.
#include "broadcast.cl"
#include "output_stage.cl"

#if !IS_BYTE_CODE(TYPE) && TYPE != QSYMM16
#error "requantize.cl gives qasymm8, qasymm8_signed and qsymm16"
#endif

typedef struct {
  int has_bias, per_channel, single_rounding;
  int multiplier, shift;  // Unless per_channel.
  int offset, low, high;  // The output's offset, and the clamp in codes.
} RequantizeTask;
CHECK_HOST_SIZE(RequantizeTask);

// The parameters of each lane of the current packet.
typedef struct {
  int bias[WIDTH], multiplier[WIDTH], shift[WIDTH];
  bool all_shift_right;  // The cheaper rescale_right applies.
} LaneParameters;

INLINE void set_per_tensor(LaneParameters* lanes, RequantizeTask task) {
  EACH_LANE(lane) {
    lanes->bias[lane] = 0;
    lanes->multiplier[lane] = task.multiplier;
    lanes->shift[lane] = task.shift;
  }
  lanes->all_shift_right = task.shift > 0;
}

INLINE void load_per_channel(LaneParameters* lanes, RequantizeTask task, Input biases, Input multipliers, Input shifts,
                             Layout channels, PacketGrid grid, int p) {
  const Source source = locate(channels, grid, p);
  // All three loads are issued before any is used, so that their latencies overlap.
  Packet bias = {{0}};
  if (task.has_bias) bias = load_broadcast(biases, S32, channels, source, grid);
  if (task.per_channel) {
    const Packet multiplier = load_broadcast(multipliers, S32, channels, source, grid);
    const Packet shift = load_broadcast(shifts, S32, channels, source, grid);
    // These are tensor data, so they are clamped to the ranges that `rescale` takes.
    EACH_LANE(lane) lanes->multiplier[lane] = max(int_at(multiplier, S32, lane), 0);
    EACH_LANE(lane) lanes->shift[lane] = clamp(int_at(shift, S32, lane), -30, 31);
    lanes->all_shift_right = true;
    EACH_LANE(lane) lanes->all_shift_right &= lanes->shift[lane] > 0;
  }
  EACH_LANE(lane) lanes->bias[lane] = int_at(bias, S32, lane);
}

// The same as add_sat. When packets share a bias, the bounds are computed once, and three instructions remain.
INLINE int add_bias(int v, int bias) { return clamp(v, INT_MIN - min(bias, 0), INT_MAX - max(bias, 0)) + bias; }

// With literals for the last two, a run of packets has no branch, and computes each lane's constants once.
INLINE Packet requantize_packet(Packet sums, const LaneParameters* lanes, RequantizeTask task, bool has_bias,
                                bool all_shift_right) {
  int v[WIDTH];
  EACH_LANE(lane) v[lane] = int_at(sums, S32, lane);
  if (has_bias) {
    EACH_LANE(lane) v[lane] = add_bias(v[lane], lanes->bias[lane]);
  }
  if (all_shift_right) {
    EACH_LANE(lane) v[lane] = rescale_right(v[lane], lanes->multiplier[lane], lanes->shift[lane], task.single_rounding);
  } else {
    EACH_LANE(lane) v[lane] = rescale(v[lane], lanes->multiplier[lane], lanes->shift[lane], task.single_rounding);
  }
  Packet codes = {{0}};
  EACH_LANE(lane) put_bits(&codes, TYPE, lane, to_code(v[lane], task.offset, task.low, task.high));
  return codes;
}

// `biases` is read only with has_bias, and `multipliers` and `shifts` only with per_channel.
kernel void requantize(INPUT(x), OUTPUT(y), PacketGrid grid, RequantizeTask task, INPUT(biases), INPUT(multipliers),
                       INPUT(shifts), Layout channels) {
  OPEN(x);
  OPEN(y);
  OPEN(biases);
  OPEN(multipliers);
  OPEN(shifts);
  Packet packets[PACKETS];
  load_dense(packets, x, S32, grid);
  LaneParameters lanes;
  set_per_tensor(&lanes, task);
  if (task.has_bias || task.per_channel) load_per_channel(&lanes, task, biases, multipliers, shifts, channels, grid, 0);
  if (SHARED == 1 && task.has_bias && lanes.all_shift_right && all_packets_aligned(y, TYPE, grid)) {
    EACH_PACKET(p)
    store_aligned(y, TYPE, WIDTH, packet_start(grid, p), requantize_packet(packets[p], &lanes, task, true, true));
    return;
  }
  EACH_PACKET(p) {
    if (p > 0 && needs_reload(channels, grid, p) && (task.has_bias || task.per_channel)) {
      load_per_channel(&lanes, task, biases, multipliers, shifts, channels, grid, p);
    }
    store_dense(y, TYPE, grid, p, requantize_packet(packets[p], &lanes, task, task.has_bias, lanes.all_shift_right));
  }
}
