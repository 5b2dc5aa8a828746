// An item takes BOXES of the output, a work-group apart. Options: TYPE, of the boxes and the output; BOXES.
#include "divisor.cl"
#include "packets.cl"

#define DELTA_TYPE (TYPE == QASYMM16 ? QASYMM8 : TYPE)

// ops/bbox_transform.h explains it.
typedef struct {
  float shift_factor[2];
  float growth_factor[2];
  float limit[2];
  float share_factor[2];
  float largest_growth;
  float delta_offset;
  float pixel;
  float correction;
  float out_factor;
} BoxTask;

// Keeps a NaN, as fmin does not.
INLINE float at_most(float value, float high) { return value > high ? high : value; }

// a b, held to [0, 1]. NaN gives 0.
INLINE float saturated_product(float a, float b) {
#if NVIDIA
  asm("mul.sat.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return fmin(fmax(a * b, 0.0f), 1.0f);
#endif
}

INLINE uint corner_bits(float corner, int axis, BoxTask t) {
  const float limit = t.limit[axis];
  // Codes are bound by arithmetic, and a GPU's saturating product is free where its minimum and maximum are not.
  if (!IS_FLOAT(TYPE)) return as_uint(fma(saturated_product(corner, t.share_factor[axis]), limit, 0x1.8p23f));
  const float scaled = corner * t.out_factor;
  return float_to_bits(scaled < 0 ? 0 : at_most(scaled, limit), TYPE);
}

INLINE float delta_at(Packet deltas, int lane, BoxTask t) {
  return float_at(deltas, DELTA_TYPE, lane) - (IS_FLOAT(TYPE) ? 0 : t.delta_offset);
}

INLINE Packet transformed(Packet box, Packet deltas, BoxTask t) {
  Packet result = {{0}};
  UNROLL for (int axis = 0; axis < 2; ++axis) {
    const float low = float_at(box, TYPE, axis);
    const float size = float_at(box, TYPE, axis + 2) - low + t.pixel;
    const float centre = delta_at(deltas, axis, t) * t.shift_factor[axis] * size + (low + 0.5f * size);
    const float growth = at_most(delta_at(deltas, axis + 2, t) * t.growth_factor[axis], t.largest_growth);
    const float reach = quick_exp2(growth) * (0.5f * size);
    put_bits(&result, TYPE, axis, corner_bits(centre - reach, axis, t));
    put_bits(&result, TYPE, axis + 2, corner_bits(centre + reach - t.correction, axis, t));
  }
  return result;
}

// `count` is the boxes of the output.
kernel void transform_boxes(INPUT(boxes), INPUT(deltas), OUTPUT(y), BoxTask t, uint count, Divisor classes) {
  OPEN(boxes);
  OPEN(deltas);
  OPEN(y);
  const uint step = get_local_size(0);
  const uint first = get_group_id(0) * step * BOXES + get_local_id(0);
  const bool aligned = is_aligned(boxes, TYPE, 4, 0) & is_aligned(deltas, DELTA_TYPE, 4, 0) & is_aligned(y, TYPE, 4, 0);
  if (aligned && first + (BOXES - 1) * step < count) {
    Packet box[BOXES];
    Packet delta[BOXES];
    UNROLL for (int k = 0; k < BOXES; ++k) {
      delta[k] = load_aligned(deltas, DELTA_TYPE, 4, 4 * (first + k * step));
      box[k] = load_aligned(boxes, TYPE, 4, 4 * quotient(first + k * step, classes));
    }
    UNROLL for (int k = 0; k < BOXES; ++k) {
      store_aligned(y, TYPE, 4, 4 * (first + k * step), transformed(box[k], delta[k], t));
    }
    return;
  }
  _Pragma("unroll 1") for (uint i = first; i < min(first + BOXES * step, count); i += step) {
    const Packet box = load_packet(boxes, TYPE, 4, 4 * quotient(i, classes), 0, 4 * count);
    const Packet delta = load_packet(deltas, DELTA_TYPE, 4, 4 * i, 0, 4 * count);
    store_packet(y, TYPE, 4, 4 * i, 0, 4 * count, transformed(box, delta, t));
  }
}
