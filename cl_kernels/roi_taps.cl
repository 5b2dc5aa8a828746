// Turns regions into taps (see ops/roi_align.h), which every channel then shares. Options: TYPE, of the image.
#pragma once
#include "common.cl"

#define ROI_TYPE (IS_FLOAT(TYPE) ? TYPE : QASYMM16)

typedef struct {
  uint extent;
  uint stride;
  uint bins;
  uint slots;  // The taps that each bin has room for.
} Axis;

// A launch covers `rois` regions, from `first_roi` on.
typedef struct {
  Axis y;
  Axis x;
  uint first_roi;
  uint rois;
  uint images;
  uint image_size;
  float roi_scale;
  uint sampling_ratio;
  uint aligned;
} Regions;

// A side is a row or a column of bins; each region has its rows first. Tap k of a side is at k * all_sides + side,
// as (element offset, weight). `counts` holds how many each side has. A row's offset includes the image's.
INLINE uint all_sides(Regions r) { return r.rois * (r.y.bins + r.x.bins); }

// Division may be 2.5 ulp off; the remainder brings it to a half.
INLINE float precise_quotient(float dividend, float divisor) {
  const float rough = dividend / divisor;
  return rough + fma(-rough, divisor, dividend) / divisor;
}

// The taps so far. Two neighbouring pixels are still open, and gather weight in fixed point, which rounds no sum.
typedef struct {
  uint count;
  uint pixel;
  ulong here;
  ulong next;
} Tally;

#define WHOLE_WEIGHT (1u << 24)

INLINE void close_pixel(Tally* tally, global uint2* taps, Regions r, Axis axis, uint base, float samples) {
  if (tally->here > 0 && tally->count < axis.slots) {
    const float weight = (float)tally->here / WHOLE_WEIGHT / samples;
    taps[tally->count++ * all_sides(r)] = (uint2)(base + tally->pixel * axis.stride, as_uint(weight));
  }
  ++tally->pixel;
  tally->here = tally->next;
  tally->next = 0;
}

// Writes the taps of one bin, and gives their count.
INLINE uint write_taps(global uint2* taps, Regions r, Axis axis, uint base, float low, float high, uint index) {
  const float extent = axis.extent;
  const float start = fma(low, r.roi_scale, r.aligned ? -0.5f : 0);
  const float bin = precise_quotient(fmax((high - low) * r.roi_scale, r.aligned ? 0 : 1.0f), axis.bins);
  const float samples = r.sampling_ratio > 0 ? r.sampling_ratio : ceil(bin - 1e-5f);
  if (!(samples >= 1 && isfinite(start + bin))) return 0;
  const float step = precise_quotient(bin, samples);
  float origin = fma(index, bin, start);
  float visited = samples;
  // Adaptive samples are over half a pixel apart, so only so many fall on the image.
  if (r.sampling_ratio == 0 && samples > 2 * extent + 8) {
    const float skipped = clamp(floor((-2 - origin) / step), 0.0f, samples);
    origin = fma(skipped, step, origin);
    visited = fmin(samples - skipped, 2 * extent + 8);
  }
  Tally tally = {0, 0, 0, 0};
  for (uint i = 0; i < (uint)visited; ++i) {
    const float position = fma(i + 0.5f, step, origin);
    if (!(position >= -1 && position <= extent)) continue;
    const float clamped = clamp(position, 0.0f, extent - 1);
    const uint pixel = (uint)clamped;
    for (uint closed = 0; closed < 2 && tally.pixel < pixel; ++closed)
      close_pixel(&tally, taps, r, axis, base, samples);
    tally.pixel = pixel;
    const uint fraction = (uint)((clamped - pixel) * WHOLE_WEIGHT);
    tally.here += WHOLE_WEIGHT - fraction;
    tally.next += fraction;
  }
  for (uint closed = 0; closed < 2; ++closed) close_pixel(&tally, taps, r, axis, base, samples);
  return tally.count;
}

INLINE void find_side(uint side, Input rois, Regions r, global uint* counts, global uint2* taps) {
  const uint roi = r.first_roi + side / (r.y.bins + r.x.bins);
  const uint index = side % (r.y.bins + r.x.bins);
  float field[5];
  UNROLL for (int i = 0; i < 5; ++i) field[i] = load_float(rois, ROI_TYPE, 5 * roi + i);
  const bool is_row = index < r.y.bins;
  const float low = is_row ? field[2] : field[1];
  const float high = is_row ? field[4] : field[3];
  // One axis with no taps is enough to make every output real 0.
  const bool valid = isfinite(low) && isfinite(high) && !(r.aligned && high < low) && field[0] >= 0 &&
                     field[0] < 0x1p31f && (uint)field[0] < r.images;
  counts[side] = valid ? write_taps(taps + side, r, is_row ? r.y : r.x, is_row ? (uint)field[0] * r.image_size : 0, low,
                                    high, is_row ? index : index - r.y.bins)
                       : 0;
}

// An item for each side.
kernel void find_taps(INPUT(rois), Regions r, global uint* counts, global uint2* taps) {
  OPEN(rois);
  if (get_global_id(0) < all_sides(r)) find_side(get_global_id(0), rois, r, counts, taps);
}
