// add, sub, mul and div of two operands, either of which may be broadcast. Codes are computed in float32.
//
// Build options: TYPE; CLAMPS, which may be 0 only if the result's clamp is the whole range of an 8-bit type; and those
// of elementwise.cl.
#include "broadcast.cl"

#if !IS_FLOAT(TYPE) && !IS_BYTE_CODE(TYPE)
#error "binary.cl takes floats, qasymm8 and qasymm8_signed"
#endif

// lib/ops/binary.h defines the forms and the fields.
enum { SUM, PRODUCT, QUOTIENT };

typedef struct {
  uint form;
  int x_offset, y_offset;
  float x_factor, y_factor, offset, low, high;
} BinaryTask;
CHECK_HOST_SIZE(BinaryTask);

// The bits of one result. x and y are floats, or codes less their offsets. A subtraction has a negative y_factor.
INLINE uint combine(float x, float y, BinaryTask task, int form) {
  const float multiplied = form == PRODUCT ? x * y : x / y;
  if (IS_FLOAT(TYPE)) {
    return float_to_bits(clamp_keeping_nan(form == SUM ? x + y * task.y_factor : multiplied, task.low, task.high),
                         TYPE);
  }

  const float code =
      form == SUM ? x * task.x_factor + (y * task.y_factor + task.offset) : multiplied * task.x_factor + task.offset;
#if NVIDIA && !CLAMPS && IS_BYTE_CODE(TYPE)  // One saturating conversion replaces the clamp and the rounding.
  uint bits;
  if (TYPE == QASYMM8) asm("cvt.rni.sat.u8.f32 %0, %1;" : "=r"(bits) : "f"(code));
  if (TYPE == QASYMM8_SIGNED) asm("cvt.rni.sat.s8.f32 %0, %1;" : "=r"(bits) : "f"(code));
  return bits;
#endif
  return as_uint(fmin(fmax(code, task.low), task.high) + ROUNDING_BIAS);
}

INLINE Packet combine_packets(Packet x, Packet y, BinaryTask task, int form) {
  Packet result = {{0}};
  EACH_LANE(lane) {
    const float a = less_offset_at(x, TYPE, lane, task.x_offset);
    const float b = less_offset_at(y, TYPE, lane, task.y_offset);
    put_bits(&result, TYPE, lane, combine(a, b, task, form));
  }
  return result;
}

INLINE void load_operand(Packet* packets, Input data, Layout layout, PacketGrid grid) {
  if (layout.access == DENSE) {
    load_dense(packets, data, TYPE, grid);
  } else {
    Packet packet;
    EACH_PACKET(p) {
      if (needs_reload(layout, grid, p)) packet = load_broadcast(data, TYPE, layout, locate(layout, grid, p), grid);
      packets[p] = packet;
    }
  }
}

kernel void binary(INPUT(x), OUTPUT(z), PacketGrid grid, BinaryTask task, INPUT(y), Layout x_layout, Layout y_layout) {
  OPEN(x);
  OPEN(y);
  OPEN(z);
  Packet xs[PACKETS];
  Packet ys[PACKETS];
  load_operand(xs, x, x_layout, grid);
  load_operand(ys, y, y_layout, grid);
  EACH_PACKET(p) {
    // Passing a literal makes this one branch per packet, not one per lane.
    store_dense(z, TYPE, grid, p,
                task.form == SUM       ? combine_packets(xs[p], ys[p], task, SUM)
                : task.form == PRODUCT ? combine_packets(xs[p], ys[p], task, PRODUCT)
                                       : combine_packets(xs[p], ys[p], task, QUOTIENT));
  }
}
