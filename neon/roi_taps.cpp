#include "neon/roi_taps.h"

#include <opsweep/element.h>
#include <opsweep/tensor_info.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>

#include "ops/roi_align.h"

namespace opsweep::cpu {
namespace {

// A batch is limited so that its taps stay in the cache while every channel uses them. These taps are 256 KiB.
constexpr std::size_t max_batch_regions = 256;
constexpr std::size_t max_batch_taps = 32768;

}  // namespace

RegionPlanner::RegionPlanner(const ops::RoiTask& task, DataType roi_type)
    : task_(task),
      roi_type_(roi_type),
      regions_(std::min<std::size_t>(task.rois, max_batch_regions)),
      bins_(regions_.size() * (task.x.bins + task.y.bins)),
      taps_(std::min(regions_.size() * task.most_taps(), task.most_taps() + max_batch_taps)) {}

std::span<const Region> RegionPlanner::plan(const void* rois, std::size_t begin, std::size_t end) {
  const std::size_t bins_per_region = task_.x.bins + task_.y.bins;
  std::size_t count = 0;
  for (used_ = 0; count < std::min(end - begin, regions_.size()) && used_ + task_.most_taps() <= taps_.size();
       ++count) {
    std::array<double, 5> roi{};
    for (std::size_t i = 0; i < roi.size(); ++i)
      roi[i] = load_element(roi_type_, rois, (begin + count) * roi.size() + i);
    const auto [image, x1, y1, x2, y2] = roi;
    const bool inverted = task_.op.aligned && (x2 < x1 || y2 < y1);
    const bool valid =
        std::isfinite(x1 + y1 + x2 + y2) && !inverted && image >= 0 && image < static_cast<double>(task_.images);

    const std::span<Taps> bins(&bins_[count * bins_per_region], bins_per_region);
    if (valid) {
      add_bins(task_.y, y1, y2, bins.first(task_.y.bins));
      add_bins(task_.x, x1, x2, bins.last(task_.x.bins));
    } else {
      std::ranges::fill(bins, Taps());
    }
    regions_[count] = {static_cast<std::size_t>(valid ? image : 0) * task_.channels * task_.pixels(),
                       bins.first(task_.y.bins), bins.last(task_.x.bins)};
  }
  return {regions_.data(), count};
}

/// Fills `bins` with the taps along one axis of a region that reaches from `low` to `high`, as the input stores them.
void RegionPlanner::add_bins(const ops::RoiAxis& axis, double low, double high, std::span<Taps> bins) {
  const auto extent = static_cast<double>(axis.extent);
  const double start = low * task_.roi_scale - (task_.op.aligned ? 0.5 : 0);
  const double bin_size =
      std::max((high - low) * task_.roi_scale, task_.op.aligned ? 0.0 : 1.0) / static_cast<double>(axis.bins);
  const bool adaptive = task_.op.sampling_ratio <= 0;
  // The 1e-5 keeps a bin that is a whole number of pixels, but for rounding, from getting one more sample.
  const double samples = adaptive ? std::ceil(bin_size - 1e-5) : task_.op.sampling_ratio;
  const double sample_weight = 1 / std::max(samples, 1.0);
  const double step = bin_size * sample_weight;
  // A huge region has a huge number of adaptive samples. They are over half a pixel apart, so only about 2 * extent of
  // them can fall on the image. The loop visits that many, with a margin, and skips those that lie before pixel -2.
  const auto visited = static_cast<std::size_t>(adaptive ? std::min(samples, 2 * extent + 8) : samples);
  const bool skips = samples > static_cast<double>(visited);
  for (std::size_t p = 0; p < axis.bins; ++p) {
    const double origin = start + static_cast<double>(p) * bin_size;
    const double skipped = skips ? std::max(std::floor((-2 - origin) / step), 0.0) : 0;
    const std::size_t first = used_;
    for (std::size_t i = 0; i < visited; ++i) {
      const double sample = skipped + static_cast<double>(i);
      const double position = origin + (sample + 0.5) * step;
      // A sample more than a pixel outside the image counts as 0.
      if (sample >= samples || position < -1 || position > extent) continue;
      const double clamped = std::clamp(position, 0.0, extent - 1);
      const auto pixel = static_cast<std::uint32_t>(clamped);
      const double fraction = clamped - pixel;
      add_weight(first, pixel, (1 - fraction) * sample_weight);
      if (fraction > 0) add_weight(first, pixel + 1, fraction * sample_weight);
    }
    bins[p] = {taps_.data() + first, used_ - first};
  }
}

/// Adds `weight` to the current bin's tap for `pixel`. Samples come in order, so it is new or one of the last two.
void RegionPlanner::add_weight(std::size_t first_of_bin, std::uint32_t pixel, double weight) {
  double& total = open_weights_[pixel % 2];
  if (used_ == first_of_bin || pixel > taps_[used_ - 1].pixel) {
    taps_[used_++].pixel = pixel;
    total = 0;
  }
  total += weight;
  taps_[used_ - 1 - (taps_[used_ - 1].pixel - pixel)].weight = static_cast<float>(total);
}

}  // namespace opsweep::cpu
