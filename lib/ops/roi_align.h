#pragma once

#include <opsweep/ops/roi_align.h>

#include "ops/definition.h"

namespace opsweep::ops {

/// The rows or the columns of an image.
struct RoiAxis {
  std::size_t extent;
  std::size_t stride;  ///< In elements.
  std::size_t bins;
  std::size_t most_taps;  ///< The pixels that one bin can touch.
};

/// A roi_align problem, as its kernels see it. A bin's samples form a grid, so its mean is a sum over rows and columns
/// of a row's weight times a column's times the pixel. A pixel and its weight on one axis are a tap.
struct RoiTask {
  /// Throws Unsupported if float32 cannot tell the image's pixels apart.
  explicit RoiTask(const Problem& problem);

  RoiAlign op;
  std::size_t rois;
  std::size_t images;
  std::size_t channels;
  RoiAxis x{};
  RoiAxis y{};
  float roi_scale;  ///< From a stored coordinate to pixels.
  /// The output, less its offset, is the mean of the floats or of (code - offset), times this.
  float factor = 1;

  [[nodiscard]] std::size_t bins() const { return x.bins * y.bins; }
  [[nodiscard]] std::size_t pixels() const { return x.extent * y.extent; }
  /// The most that one region has.
  [[nodiscard]] std::size_t most_taps() const { return x.bins * x.most_taps + y.bins * y.most_taps; }
};

}  // namespace opsweep::ops
