// The geometry of roi_align, worked out once for each region and then shared by all its channels.
//
// A region is divided into bins, one for each output pixel, and a bin is the mean of a grid of bilinear samples. That
// mean is separable: a sum over rows and columns of row weight * column weight * pixel. A tap is one row or column with
// its weight. Samples that touch the same pixel share a tap, so the image's size bounds their number.
#pragma once

#include <opsweep/tensor_info.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "ops/roi_align.h"

namespace opsweep::cpu {

struct Tap {
  std::uint32_t pixel;
  float weight;
};

/// One bin's taps along one axis, in rising order of pixel.
using Taps = std::span<const Tap>;

/// An invalid region has bins with no taps, whose means are 0.
struct Region {
  std::size_t image;              ///< The index of the first element of its image.
  std::span<const Taps> rows;     ///< For each row of bins.
  std::span<const Taps> columns;  ///< For each column of bins.
};

/// Computes the taps of a batch of regions at a time, in memory that it allocates once. Each thread has its own.
class RegionPlanner {
 public:
  RegionPlanner(const ops::RoiTask& task, DataType roi_type);

  /// Plans as many of the regions from `begin` up to `end` as fit, and at least one. They last until the next call.
  std::span<const Region> plan(const void* rois, std::size_t begin, std::size_t end);

 private:
  void add_bins(const ops::RoiAxis& axis, double low, double high, std::span<Taps> bins);
  void add_weight(std::size_t first_of_bin, std::uint32_t pixel, double weight);

  ops::RoiTask task_;
  DataType roi_type_;
  std::vector<Region> regions_;
  std::vector<Taps> bins_;
  std::vector<Tap> taps_;
  std::size_t used_ = 0;                  ///< Of `taps_`.
  std::array<double, 2> open_weights_{};  ///< The last two taps' weights, unrounded, at [pixel % 2].
};

}  // namespace opsweep::cpu
