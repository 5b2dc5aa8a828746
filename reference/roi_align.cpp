#include <opsweep/ops/roi_align.h>

#include <map>

#include "reference/job.h"

namespace opsweep::reference {
namespace {

/// One side of one bin, for one number of samples.
struct BinSide {
  /// Each pixel's share of the mean. A pixel that only a rounding error could reach has 0.
  std::vector<std::pair<std::size_t, double>> weights;
  /// The error that rounded positions may cause, as a share of the largest magnitude.
  double error = 0;
  double samples = 0;
};

bool is_binary_power(double value) {
  int exponent = 0;
  return std::frexp(value, &exponent) == 0.5;
}

/// A region along x or y.
class RegionSide {
 public:
  RegionSide(double low, double high, int bins, std::int64_t extent, const RoiAlign& op, const ErrorModel& model)
      : op_(op),
        model_(model),
        bins_(bins),
        extent_(static_cast<double>(extent)),
        start_(low * op.spatial_scale - (op.aligned ? 0.5 : 0)),
        size_(std::max((high - low) * op.spatial_scale, op.aligned ? -HUGE_VAL : 1)) {}

  [[nodiscard]] bool valid() const { return std::isfinite(start_) && std::isfinite(size_) && size_ >= 0; }

  /// The right sampling of a bin, and then those with a count that float32 could give in its place.
  [[nodiscard]] std::vector<BinSide> samplings(int bin) const {
    if (op_.sampling_ratio > 0) return {sample(bin, op_.sampling_ratio)};
    const double slack = 4 * model_.rounding * (std::abs(start_) + std::abs(start_ + size_) + 1) / bins_;
    const auto count = [&](double off) { return std::max(std::ceil(size_ / bins_ - 1e-5 + off), 0.0); };
    std::vector all{sample(bin, count(0))};
    for (const double off : {-slack, slack}) {
      if (count(off) != count(0)) all.push_back(sample(bin, count(off)));
    }
    return all;
  }

 private:
  /// How far float32 may misplace a sample on the image. With few bits in every number, it rounds nothing.
  [[nodiscard]] double position_error(double count) const {
    const auto is_short = [](double value) { return std::abs(value) < 2048 && std::fmod(value, 0x1p-10) == 0; };
    const bool exact = model_.strict() && is_binary_power(op_.spatial_scale) && is_binary_power(bins_ * count) &&
                       is_short(start_) && is_short(size_) && is_short(size_ / bins_ / count);
    return exact ? 0 : 8 * model_.rounding * (extent_ + 1 + 2 * std::max(-start_, 0.0));
  }

  [[nodiscard]] BinSide sample(int bin, double count) const {
    if (count == 0) return {};
    const double step = size_ / bins_ / count;
    const double origin = start_ + bin * size_ / bins_;
    const double error = position_error(count);
    // Samples that follow the pixels are over half a pixel apart, so few of a huge region's are near the image.
    const bool dense = op_.sampling_ratio <= 0 && count > 1;
    const double skipped = dense ? std::clamp(std::floor((-3 - origin) / step), 0.0, count) : 0;
    const auto visited = static_cast<std::size_t>(dense ? std::min(count - skipped, 2 * extent_ + 16) : count);

    std::map<std::size_t, double> weights;
    const auto add = [&](double pixel, double weight) { weights[static_cast<std::size_t>(pixel)] += weight / count; };
    const auto clamped = [&](double position) { return std::clamp(position, 0.0, extent_ - 1); };
    const auto touch = [&](double from, double to) {
      const auto last = static_cast<std::size_t>(clamped(to + 1));
      for (auto pixel = static_cast<std::size_t>(clamped(from)); pixel <= last; ++pixel) weights[pixel] += 0;
    };
    const double near = std::min(error, 1.0);
    double doubtful = 0;
    double distance = 0;
    for (std::size_t i = 0; i < visited; ++i) {
      const double position = origin + (skipped + static_cast<double>(i) + 0.5) * step;
      if (position < -1 - near || position > extent_ + near) continue;
      touch(position - near, clamped(position + near));
      distance += (position - start_) / count;
      if (position < -1 + near || position > extent_ - near) ++doubtful;
      if (position < -1 || position > extent_) continue;
      const double pixel = std::floor(clamped(position));
      add(pixel, 1 - (clamped(position) - pixel));
      add(clamped(pixel + 1), clamped(position) - pixel);
    }
    // The region starts so far away that float32 may put its samples on any pixels at all.
    if (error > 1 && origin - error <= extent_ && origin + count * step + error >= -1) {
      touch(0, extent_);
      doubtful = 2 * std::min((extent_ + 1) / step + 1, count);
    }
    return {
        {weights.begin(), weights.end()}, 0.4 * model_.formula * std::max(extent_, distance) + doubtful / count, count};
  }

  const RoiAlign& op_;
  const ErrorModel& model_;
  int bins_;
  double extent_;
  double start_;
  double size_;
};

using RegionBins = std::vector<std::vector<BinSide>>;

/// The strides of a tensor in either layout.
struct ImageSteps {
  ImageSteps(const Shape& shape, Layout layout) {
    const auto size = [&](std::size_t axis) { return static_cast<std::size_t>(shape[axis]); };
    const bool planar = layout == Layout::nchw;
    image = size(1) * size(2) * size(3);
    channel = planar ? size(2) * size(3) : 1;
    row = planar ? size(3) : size(2) * size(3);
    column = planar ? 1 : size(3);
  }

  std::size_t image;
  std::size_t channel;
  std::size_t row;
  std::size_t column;
};

class RegionPooler {
 public:
  explicit RegionPooler(const Job& job)
      : op_(job.problem().operation.as<RoiAlign>()),
        model_(job.model()),
        shape_(job.problem().inputs[0].shape),
        x_(job.input(0)),
        rois_(job.input(1)),
        in_(shape_, op_.layout),
        out_(job.problem().output.shape, op_.layout) {
    for (std::size_t i = 0, count = x_.quantized() ? 0 : job.problem().inputs[0].elements(); i < count; ++i) {
      all_finite_ = all_finite_ && std::isfinite(x_.real(i));
    }
  }

  void pool(std::size_t roi, Emitter& out) const {
    const bool planar = op_.layout == Layout::nchw;
    const auto at = [&](std::size_t field) { return rois_.real(5 * roi + field); };
    const auto [height, width] = op_.pooled.value_or(std::array{1, 1});
    const RegionSide across(at(1), at(3), width, shape_[planar ? 3 : 2], op_, model_);
    const RegionSide down(at(2), at(4), height, shape_[planar ? 2 : 1], op_, model_);
    const double image = rois_.quantized() ? static_cast<double>(rois_.code(5 * roi)) : at(0);
    const bool finite = std::isfinite(at(0) + at(1) + at(2) + at(3) + at(4));
    if (!finite || !across.valid() || !down.valid() || image < 0 || image >= static_cast<double>(shape_[0])) {
      for (std::size_t i = roi * out_.image; i < (roi + 1) * out_.image; ++i) {
        finite || model_.judges_special() ? out.exact(i, 0) : out.unjudged(i, 0);
      }
      return;
    }

    RegionBins rows;
    RegionBins columns;
    for (int bin = 0; bin < height; ++bin) rows.push_back(down.samplings(bin));
    for (int bin = 0; bin < width; ++bin) columns.push_back(across.samplings(bin));
    for (std::size_t channel = 0; channel < static_cast<std::size_t>(shape_[planar ? 1 : 3]); ++channel) {
      const std::size_t plane = static_cast<std::size_t>(image) * in_.image + channel * in_.channel;
      pool_plane(plane, rows, columns, roi * out_.image + channel * out_.channel, out);
    }
  }

 private:
  void pool_plane(std::size_t plane, const RegionBins& rows, const RegionBins& columns, std::size_t first,
                  Emitter& out) const {
    const bool judged = all_finite_ || finite_within(plane, reach_of(rows), reach_of(columns));
    for (std::size_t i = 0; i < rows.size(); ++i) {
      for (std::size_t j = 0; j < columns.size(); ++j) {
        const std::size_t index = first + i * out_.row + j * out_.column;
        const auto [value, bound, overflows] = pool_bin(plane, rows[i], columns[j]);
        judged && !overflows ? out.real(index, value, bound) : out.unjudged(index, value);
      }
    }
  }

  struct PooledBin {
    double mean;     ///< Of the right sampling.
    double bound;    ///< It covers every sampling.
    bool overflows;  ///< A sound kernel may sum the samples before it divides, and subtract pixels to interpolate.
  };

  [[nodiscard]] PooledBin pool_bin(std::size_t plane, const std::vector<BinSide>& rows,
                                   const std::vector<BinSide>& columns) const {
    std::optional<double> right;
    double bound = 0;
    double intermediate = 0;
    for (const BinSide& down : rows) {
      for (const BinSide& across : columns) {
        double mean = 0;
        double magnitude = 0;
        double largest = 0;
        for (const auto& [row, row_weight] : down.weights) {
          for (const auto& [column, column_weight] : across.weights) {
            const double pixel = x_.real(plane + row * in_.row + column * in_.column);
            mean += row_weight * column_weight * pixel;
            magnitude += row_weight * column_weight * std::abs(pixel);
            largest = std::max(largest, std::abs(pixel));
          }
        }
        intermediate = std::max({intermediate, magnitude * down.samples * across.samples, 2 * largest});
        right = right.value_or(mean);
        bound = std::max(bound, std::abs(mean - *right) + (2 * model_.formula + down.error + across.error) * largest);
      }
    }
    return {right.value_or(0), bound, !x_.quantized() && intermediate * (1 + model_.formula) > model_.largest};
  }

  /// From the first pixel that any bin touches to one past the last.
  using Reach = std::pair<std::size_t, std::size_t>;

  static Reach reach_of(const RegionBins& bins) {
    Reach reach{SIZE_MAX, 0};
    for (const std::vector<BinSide>& samplings : bins) {
      for (const BinSide& side : samplings) {
        for (const auto& tap : side.weights) {
          reach = {std::min(reach.first, tap.first), std::max(reach.second, tap.first + 1)};
        }
      }
    }
    return reach;
  }

  [[nodiscard]] bool finite_within(std::size_t plane, Reach rows, Reach columns) const {
    for (std::size_t row = rows.first; row < rows.second; ++row) {
      for (std::size_t column = columns.first; column < columns.second; ++column) {
        if (!std::isfinite(x_.real(plane + row * in_.row + column * in_.column))) return false;
      }
    }
    return true;
  }

  RoiAlign op_;
  const ErrorModel& model_;
  const Shape& shape_;
  Input x_;
  Input rois_;
  ImageSteps in_;
  ImageSteps out_;
  bool all_finite_ = true;
};

}  // namespace

void roi_align(const Job& job) {
  const RegionPooler pooler(job);
  job.for_each(static_cast<std::size_t>(job.problem().output.shape[0]),
               [&](std::size_t roi, Emitter& out) { pooler.pool(roi, out); });
}

}  // namespace opsweep::reference
