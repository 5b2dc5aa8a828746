// bbox_transform: moves and resizes each box by the deltas of each class, and clips it to the image.
//
// A box (x1, y1, x2, y2) is one packet, and so are its deltas (dx, dy, dw, dh). Build options: TYPE, of the boxes and
// the output; BOXES, the output boxes of each work-item, which lie one work-group apart.
#include "divisor.cl"
#include "packets.cl"

#if IS_FLOAT(TYPE)
#define DELTA_TYPE TYPE
#elif TYPE == QASYMM16
#define DELTA_TYPE QASYMM8
#else
#error "bbox_transform.cl takes floats and qasymm16"
#endif

// lib/ops/bbox_transform.h defines the fields. Pairs are for x and y.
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
CHECK_HOST_SIZE(BoxTask);

// Unlike fmin(), it passes a NaN through.
INLINE float at_most(float value, float high) { return value > high ? high : value; }

// a * b, clamped to [0, 1]. NaN gives 0.
INLINE float saturated_product(float a, float b) {
#if NVIDIA
  asm("mul.sat.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return fmin(fmax(a * b, 0.0f), 1.0f);
#endif
}

// Scales one coordinate to the output's units, and clips it to [0, limit].
INLINE uint corner_bits(float corner, int axis, BoxTask task) {
  const float limit = task.limit[axis];
  // The 16-bit kernel is compute-bound. A GPU saturates a product for free, whereas min and max cost instructions.
  if (!IS_FLOAT(TYPE)) return as_uint(fma(saturated_product(corner, task.share_factor[axis]), limit, ROUNDING_BIAS));
  const float scaled = corner * task.out_factor;
  return float_to_bits(scaled < 0 ? 0 : at_most(scaled, limit), TYPE);
}

INLINE float delta_at(Packet deltas, int lane, BoxTask task) {
  return float_at(deltas, DELTA_TYPE, lane) - (IS_FLOAT(TYPE) ? 0 : task.delta_offset);
}

INLINE Packet transform_box(Packet box, Packet deltas, BoxTask task) {
  Packet result = {{0}};
  UNROLL for (int axis = 0; axis < 2; ++axis) {
    const float low = float_at(box, TYPE, axis);
    const float size = float_at(box, TYPE, axis + 2) - low + task.pixel;
    const float centre = delta_at(deltas, axis, task) * task.shift_factor[axis] * size + (low + 0.5f * size);
    const float growth = at_most(delta_at(deltas, axis + 2, task) * task.growth_factor[axis], task.largest_growth);
    const float half_size = quick_exp2(growth) * (0.5f * size);
    put_bits(&result, TYPE, axis, corner_bits(centre - half_size, axis, task));
    put_bits(&result, TYPE, axis + 2, corner_bits(centre + half_size - task.correction, axis, task));
  }
  return result;
}

// `count` is the number of output boxes. Output box i comes from input box i / classes.
kernel void transform_boxes(INPUT(boxes), INPUT(deltas), OUTPUT(y), BoxTask task, uint count, Divisor classes) {
  OPEN(boxes);
  OPEN(deltas);
  OPEN(y);
  const uint step = get_local_size(0);
  const uint first = get_group_id(0) * step * BOXES + get_local_id(0);
  const bool aligned = is_aligned(boxes, TYPE, 4, 0) & is_aligned(deltas, DELTA_TYPE, 4, 0) & is_aligned(y, TYPE, 4, 0);
  // Fast path: all of the loads are in flight before the first is used.
  if (aligned && first + (BOXES - 1) * step < count) {
    Packet box[BOXES];
    Packet delta[BOXES];
    UNROLL for (int k = 0; k < BOXES; ++k) {
      delta[k] = load_aligned(deltas, DELTA_TYPE, 4, 4 * (first + k * step));
      box[k] = load_aligned(boxes, TYPE, 4, 4 * quotient(first + k * step, classes));
    }
    UNROLL for (int k = 0; k < BOXES; ++k) {
      store_aligned(y, TYPE, 4, 4 * (first + k * step), transform_box(box[k], delta[k], task));
    }
    return;
  }
  // The end of the tensor, or tensors that are not aligned.
  NO_UNROLL for (uint i = first; i < min(first + BOXES * step, count); i += step) {
    const Packet box = load_packet(boxes, TYPE, 4, 4 * quotient(i, classes), 0, 4 * count);
    const Packet delta = load_packet(deltas, DELTA_TYPE, 4, 4 * i, 0, 4 * count);
    store_packet(y, TYPE, 4, 4 * i, 0, 4 * count, transform_box(box, delta, task));
  }
}
