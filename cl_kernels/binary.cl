// add, sub and mul. Options: TYPE; CLAMPS, unless the clamp is the type's whole range; those of elementwise.cl.
#include "broadcast.cl"

// lib/ops/binary.h says what each is.
typedef struct {
  uint multiplies;
  int x_offset, y_offset;
  float x_factor, y_factor, offset, low, high;
} Task;

INLINE uint combine(float x, float y, Task task, bool multiplies) {
  if (IS_FLOAT(TYPE)) {
    return float_to_bits(clamp_keeping_nan(multiplies ? x * y : x + y * task.y_factor, task.low, task.high), TYPE);
  }

  const float code =
      multiplies ? x * y * task.x_factor + task.offset : x * task.x_factor + (y * task.y_factor + task.offset);
#if NVIDIA && !CLAMPS && SIZE_OF(TYPE) == 1  // One conversion in place of three instructions.
  uint bits;
  if (TYPE == QASYMM8) asm("cvt.rni.sat.u8.f32 %0, %1;" : "=r"(bits) : "f"(code));
  if (TYPE != QASYMM8) asm("cvt.rni.sat.s8.f32 %0, %1;" : "=r"(bits) : "f"(code));
  return bits;
#endif
  return as_uint(fmin(fmax(code, task.low), task.high) + 0x1.8p23f);
}

INLINE Packet combine_packets(Packet x, Packet y, Task task, bool multiplies) {
  Packet result = {{0}};
  EACH_LANE(lane)
  put_bits(
      &result, TYPE, lane,
      combine(centred_at(x, TYPE, lane, task.x_offset), centred_at(y, TYPE, lane, task.y_offset), task, multiplies));
  return result;
}

INLINE void load_operand(Packet* packets, Input data, Layout layout, Walk walk) {
  if (layout.access == DENSE) {
    load_dense(packets, data, TYPE, walk);
  } else {
    EACH_PACKET(p)
    packets[p] = moves_on(p) ? load_broadcast(data, TYPE, layout, locate(layout, walk, p), walk) : packets[0];
  }
}

kernel void binary(INPUT(x), OUTPUT(z), Walk walk, Task task, INPUT(y), Layout x_layout, Layout y_layout) {
  OPEN(x);
  OPEN(y);
  OPEN(z);
  Packet xs[PACKETS];
  Packet ys[PACKETS];
  load_operand(xs, x, x_layout, walk);
  load_operand(ys, y, y_layout, walk);
  EACH_PACKET(p) {
    store_dense(
        z, TYPE, walk, p,
        task.multiplies ? combine_packets(xs[p], ys[p], task, true) : combine_packets(xs[p], ys[p], task, false));
  }
}
