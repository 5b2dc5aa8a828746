// Turns regions into taps (see ops/roi_align.h), which every channel then shares.
#pragma once

#include "neon/host.h"
#include "ops/roi_align.h"

namespace opsweep::cpu {

struct Tap {
  std::uint32_t pixel;
  float weight;
};

/// The taps of one side of one bin, by rising pixel.
using Taps = std::span<const Tap>;

/// An invalid region has bins with no taps.
struct Region {
  std::size_t image;  ///< The index of its first element.
  std::span<const Taps> rows;
  std::span<const Taps> columns;
};

/// A thread's memory for as many regions as stay in the cache.
class RegionPlanner {
 public:
  RegionPlanner(const ops::RoiTask& task, DataType roi_type);

  /// The regions from `begin` on: at least one, and none from `end` on. They last until the next call.
  std::span<const Region> plan(const void* rois, std::size_t begin, std::size_t end);

 private:
  void add_bins(const ops::RoiAxis& axis, double low, double high, std::span<Taps> bins);
  void add_weight(std::size_t first_of_bin, std::uint32_t pixel, double weight);

  ops::RoiTask task_;
  DataType roi_type_;
  std::vector<Region> regions_;
  std::vector<Taps> bins_;
  std::vector<Tap> taps_;
  std::size_t used_ = 0;
  std::array<double, 2> open_weights_{};  ///< Of the last two taps, unrounded, by the parity of their pixels.
};

}  // namespace opsweep::cpu
