// The first step of roi_align: finding which pixels each bin reads, and with what weights. All channels share the
// result.
//
// A region is divided into a grid of bins, and a bin's output is the mean of a grid of bilinear samples. That mean is
// separable: a pixel's weight is its row's weight times its column's. So each axis is handled alone:
//   band  one row or one column of a region's bins. A region's row bands come before its column bands.
//   tap   an image row or column that a band reads, as (element offset, bits of its weight)
//
// Tap k of a band is taps[k * all_bands + band], so that work-items on adjacent bands coalesce, and counts[band] is its
// number of taps. A row's offset includes the start of its image. Build option: TYPE, the image's.
#pragma once
#include "common.cl"

#if IS_FLOAT(TYPE)
#define ROI_TYPE TYPE
#elif IS_BYTE_CODE(TYPE)
#define ROI_TYPE QASYMM16
#else
#error "roi_align takes floats, qasymm8 and qasymm8_signed"
#endif

typedef struct {
  uint extent;  // Pixels of the image.
  uint stride;  // Elements from one pixel to the next.
  uint bins;
  uint max_taps;  // The taps that each band has room for.
} Axis;

// A launch covers `rois` regions, from `first_roi` on.
typedef struct {
  Axis y;
  Axis x;
  uint first_roi;
  uint rois;
  uint images;
  uint image_size;
  float roi_scale;      // From a stored coordinate to pixels.
  uint sampling_ratio;  // Samples per bin along each axis, or 0 to take about one per pixel.
  uint aligned;         // Coordinates are shifted by half a pixel, and a region may be smaller than one pixel.
} Regions;
CHECK_HOST_SIZE(Regions);

// The bands of all regions in this launch.
INLINE uint all_bands(Regions r) { return r.rois * (r.y.bins + r.x.bins); }

// OpenCL allows a division an error of 2.5 ulp. One correction by the remainder brings that to about half an ulp.
INLINE float precise_quotient(float dividend, float divisor) {
  const float rough = dividend / divisor;
  return rough + fma(-rough, divisor, dividend) / divisor;
}

// Samples come in rising order, and each adds weight to two adjacent pixels, so only `pixel` and the next can still
// gain any. Their weights are summed in fixed point, so that the error does not grow with the number of samples.
typedef struct {
  uint count;
  uint pixel;
  ulong weight;
  ulong next_weight;
} TapWriter;

// A weight of 1, with as many fraction bits as a float32 has precision.
#define UNIT_WEIGHT (1u << 24)

// Writes the tap of the current pixel, if it has any weight, and moves on to the next pixel.
INLINE void emit_tap(TapWriter* writer, global uint2* taps, Regions r, Axis axis, uint base, float samples) {
  if (writer->weight > 0 && writer->count < axis.max_taps) {
    const float weight = (float)writer->weight / UNIT_WEIGHT / samples;
    taps[writer->count++ * all_bands(r)] = (uint2)(base + writer->pixel * axis.stride, as_uint(weight));
  }
  ++writer->pixel;
  writer->weight = writer->next_weight;
  writer->next_weight = 0;
}

// Writes the taps of band `index` of a region that spans [low, high] along `axis`, and returns their number.
INLINE uint write_taps(global uint2* taps, Regions r, Axis axis, uint base, float low, float high, uint index) {
  const float extent = axis.extent;
  const float start = fma(low, r.roi_scale, r.aligned ? -0.5f : 0);
  const float bin_size = precise_quotient(fmax((high - low) * r.roi_scale, r.aligned ? 0 : 1.0f), axis.bins);
  // The 1e-5 keeps a size that is a rounding error above a whole number from getting one more sample.
  const float samples = r.sampling_ratio > 0 ? r.sampling_ratio : ceil(bin_size - 1e-5f);
  if (!(samples >= 1 && isfinite(start + bin_size))) return 0;
  const float step = precise_quotient(bin_size, samples);
  float origin = fma(index, bin_size, start);
  float visited = samples;
  // A bin can be far larger than the image. Adaptive samples are over half a pixel apart, so skip to the image's edge
  // and visit two for each pixel, plus a margin.
  if (r.sampling_ratio == 0 && samples > 2 * extent + 8) {
    const float skipped = clamp(floor((-2 - origin) / step), 0.0f, samples);
    origin = fma(skipped, step, origin);
    visited = fmin(samples - skipped, 2 * extent + 8);
  }
  TapWriter writer = {0, 0, 0, 0};
  for (uint i = 0; i < (uint)visited; ++i) {
    const float position = fma(i + 0.5f, step, origin);
    // A sample more than one pixel outside the image counts as 0.
    if (!(position >= -1 && position <= extent)) continue;
    const float clamped = clamp(position, 0.0f, extent - 1);
    const uint pixel = (uint)clamped;
    for (uint emitted = 0; emitted < 2 && writer.pixel < pixel; ++emitted)
      emit_tap(&writer, taps, r, axis, base, samples);
    writer.pixel = pixel;
    const uint fraction = (uint)((clamped - pixel) * UNIT_WEIGHT);
    writer.weight += UNIT_WEIGHT - fraction;
    writer.next_weight += fraction;
  }
  for (uint emitted = 0; emitted < 2; ++emitted) emit_tap(&writer, taps, r, axis, base, samples);
  return writer.count;
}

// Fills in the taps and the count of one band.
INLINE void find_band_taps(uint band, Input rois, Regions r, global uint* counts, global uint2* taps) {
  const uint roi = r.first_roi + band / (r.y.bins + r.x.bins);
  const uint index = band % (r.y.bins + r.x.bins);
  float field[5];  // Image index, x1, y1, x2, y2.
  UNROLL for (int i = 0; i < 5; ++i) field[i] = load_float(rois, ROI_TYPE, 5 * roi + i);
  const bool is_row = index < r.y.bins;
  const float low = is_row ? field[2] : field[1];
  const float high = is_row ? field[4] : field[3];
  // An invalid region gives real 0 everywhere. For that, it is enough that one of its axes has no taps.
  const bool valid = isfinite(low) && isfinite(high) && !(r.aligned && high < low) && field[0] >= 0 &&
                     field[0] < 0x1p31f && (uint)field[0] < r.images;
  counts[band] = valid ? write_taps(taps + band, r, is_row ? r.y : r.x, is_row ? (uint)field[0] * r.image_size : 0, low,
                                    high, is_row ? index : index - r.y.bins)
                       : 0;
}

// One work-item for each band.
kernel void find_taps(INPUT(rois), Regions r, global uint* counts, global uint2* taps) {
  OPEN(rois);
  if (get_global_id(0) < all_bands(r)) find_band_taps(get_global_id(0), rois, r, counts, taps);
}
