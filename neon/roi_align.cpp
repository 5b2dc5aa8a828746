// roi_align: each output is a weighted sum over its bin's taps (see roi_taps.h), with channels in the lanes.
//
// In NHWC, the variant "pixels", channels are already adjacent. In NCHW, the variant "planes", each channel is a plane
// of its own: rows are summed with columns in the lanes, and the sums are transposed to put channels there.
#include "ops/roi_align.h"

#include <opsweep/tensor_info.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/arithmetic.h"
#include "core/device.h"
#include "core/problem.h"
#include "neon/host.h"
#include "neon/partition.h"
#include "neon/roi_taps.h"
#include "neon/scratch.h"
#include "neon/storage.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/roi_align.cpp"
#include <hwy/foreach_target.h>

#include "neon/simd/codes.h"
#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

using Square = std::array<Floats, lanes>;

/// Transposes a lanes x lanes matrix. Write an element's place as the bits of its row and then its column. Each round
/// rotates those bits right by one, so log2(lanes) rounds swap the row and the column.
HWY_INLINE Square transposed(Square rows) {
#pragma GCC unroll 4
  for (size_t round = 1; round < lanes; round *= 2) {
    const Square before = rows;
#pragma GCC unroll 8
    for (size_t i = 0; i < lanes / 2; ++i) {
      rows[i] = hn::ConcatEven(df, before[2 * i + 1], before[2 * i]);
      rows[i + lanes / 2] = hn::ConcatOdd(df, before[2 * i + 1], before[2 * i]);
    }
  }
  return rows;
}

/// The sum over the taps of weight * term(pixel). `term` returns one vector, or Four.
template <class Term>
HWY_INLINE auto weighted_sum(Taps taps, Term term) {
  if constexpr (std::is_same_v<decltype(term(0)), Floats>) {
    Floats sum = hn::Zero(df);
    for (const Tap& tap : taps) sum = hn::MulAdd(term(tap.pixel), splat(tap.weight), sum);
    return sum;
  } else {
    Four<Floats> sums{hn::Zero(df), hn::Zero(df), hn::Zero(df), hn::Zero(df)};
    for (const Tap& tap : taps) {
      const auto add = [&](Floats v, Floats sum) OPSWEEP_INLINE { return hn::MulAdd(v, splat(tap.weight), sum); };
      sums = apply_to_each(add, term(tap.pixel), sums);
    }
    return sums;
  }
}

/// Converts stored inputs to the floats that are summed, and a mean to the output. Floats pass through unchanged.
template <class T>
struct Scaling {
  int32_t zero;
  float factor;
  float out_offset;

  [[nodiscard]] HWY_INLINE Floats value(VectorOf<T> v) const {
    if constexpr (std::is_integral_v<T>) v -= splat(zero);
    return to_float(v);
  }

  [[nodiscard]] HWY_INLINE VectorOf<T> finish(Floats mean) const {
    if constexpr (std::is_integral_v<T>) {
      return scale_to_byte(mean, splat(factor), splat(out_offset));
    } else {
      return mean;
    }
  }
};

/// The Kernel. Threads divide the regions.
template <class T>
class RegionSampler {
 public:
  RegionSampler(const Problem& problem, const Host& host)
      : task_(problem),
        scaling_{problem.inputs[0].qinfo.offset, task_.factor, static_cast<float>(problem.output.qinfo.offset)},
        // An output reads at least the four pixels of one bilinear sample.
        partition_(host, task_.rois, 4 * task_.bins() * task_.channels),
        planners_(partition_.parts(), RegionPlanner(task_, problem.inputs[1].dtype)),
        column_sums_(partition_.parts(), planar() ? (task_.x.extent + lanes) * lanes : 0),
        means_(partition_.parts(), planar() ? round_up(task_.bins(), lanes) * lanes : 0) {}

  void operator()(const Arguments& arguments) {
    const T* x = arguments.inputs[0].host<const T>();
    const size_t region_size = task_.bins() * task_.channels;
    partition_.run([&](size_t begin, size_t end, size_t part) {
      while (begin < end) {
        const auto regions = planners_[part].plan(arguments.inputs[1].host<const std::byte>(), begin, end);
        T* y = arguments.output.host<T>() + begin * region_size;
        // In NCHW, a few planes serve the whole batch while they are cached. In NHWC this loop runs once.
        for (size_t channel = 0; channel < task_.channels; channel += planar() ? lanes : task_.channels) {
          for (size_t i = 0; i < regions.size(); ++i) {
            planar() ? pool_planes(regions[i], x, channel, y + i * region_size, part)
                     : pool_pixels(regions[i], x + regions[i].image, y + i * region_size);
          }
        }
        begin += regions.size();
      }
    });
  }

 private:
  [[nodiscard]] bool planar() const { return task_.op.layout == Layout::nchw; }

  /// NHWC: computes every channel of a region. `x` is the region's image.
  HWY_NOINLINE void pool_pixels(const Region& region, const T* x, T* y) const {
    const Scaling<T> scaling = scaling_;
    const size_t channels = task_.channels;
    const size_t row_stride = task_.y.stride;
    const auto value = [&](VectorOf<T> v) OPSWEEP_INLINE { return scaling.value(v); };
    const auto finish = [&](Floats mean) OPSWEEP_INLINE { return scaling.finish(mean); };
    for (const Taps rows : region.rows) {
      for (const Taps columns : region.columns) {
        const auto mean = [&](const T* at, auto read) OPSWEEP_INLINE {
          return weighted_sum(rows, [&](size_t row) OPSWEEP_INLINE {
            return weighted_sum(
                columns, [&](size_t column) OPSWEEP_INLINE { return read(at + row * row_stride + column * channels); });
          });
        };
        for_quads(
            channels,
            [&](size_t i) OPSWEEP_INLINE {
              const auto read = [&](const T* at) OPSWEEP_INLINE { return apply_to_each(value, load_quad(at)); };
              store_quad(apply_to_each(finish, mean(x + i, read)), y + i);
            },
            [&](size_t i, size_t n) OPSWEEP_INLINE {
              store(finish(mean(x + i, [&](const T* at) OPSWEEP_INLINE { return value(load(at, n)); })), y + i, n);
            });
        y += channels;
      }
    }
  }

  /// NCHW: computes up to `lanes` channels of a region, from `channel` on. `x` is the whole input.
  HWY_NOINLINE void pool_planes(const Region& region, const T* x, size_t channel, T* y, size_t part) const {
    const auto [left, right] = columns_touched(region);
    const size_t channels = std::min(lanes, task_.channels - channel);
    const size_t first = region.image + channel * task_.pixels();
    float* sums = column_sums_[part];
    float* means = means_[part];
    for (const Taps rows : region.rows) {
      for (size_t column = left; column < right; column += lanes) {
        const Square by_column = transposed(sum_rows(rows, x, first + column, channels));
#pragma GCC unroll 16
        for (size_t i = 0; i < lanes; ++i) store(by_column[i], sums + (column + i) * lanes);
      }
      for (const Taps columns : region.columns) {
        store(weighted_sum(columns, [&](size_t column) OPSWEEP_INLINE { return load(sums + column * lanes); }), means);
        means += lanes;
      }
    }
    write_planes(means_[part], channels, y + channel * task_.bins());
  }

  /// The first image column that has a tap, and the one after the last. If there are no taps, the range is empty.
  static HWY_INLINE std::pair<size_t, size_t> columns_touched(const Region& region) {
    size_t left = SIZE_MAX;
    size_t right = 0;
    for (const Taps columns : region.columns) {
      if (columns.empty()) continue;
      left = std::min<size_t>(left, columns.front().pixel);
      right = std::max<size_t>(right, columns.back().pixel + 1);
    }
    return {left, right};
  }

  /// For each of `channels` planes, the weighted sum of `rows` over a vector of columns, from element `first` of the
  /// input. Spare lanes read whatever follows, and no tap uses them.
  HWY_INLINE Square sum_rows(Taps rows, const T* x, size_t first, size_t channels) const {
    const size_t plane = task_.pixels();
    const size_t end = task_.images * task_.channels * plane;
    Square sums;
#pragma GCC unroll 16
    for (size_t c = 0; c < lanes; ++c) sums[c] = hn::Zero(df);
    for (const Tap& row : rows) {
      size_t start = first + row.pixel * task_.x.extent;
      size_t stride = plane;
      const T* from = x + start;
      std::array<T, lanes * lanes> copy;
      // Where whole loads from `lanes` planes could pass the tensor's end, read from a zero-padded copy instead.
      if (HWY_UNLIKELY(channels < lanes || start + (lanes - 1) * plane + lanes > end)) {
        copy = {};
        for (size_t c = 0; c < channels; ++c, start += plane) {
          store(load(x + start, std::min(lanes, end - start)), &copy[c * lanes]);
        }
        from = copy.data();
        stride = lanes;
      }
#pragma GCC unroll 16
      for (size_t c = 0; c < lanes; ++c, from += c < lanes ? stride : 0) {
        sums[c] = hn::MulAdd(scaling_.value(load(from)), splat(row.weight), sums[c]);
      }
    }
    return sums;
  }

  /// Transposes the means from [bin][channel] back to planes, and stores them.
  void write_planes(const float* means, size_t channels, T* y) const {
    const Scaling<T> scaling = scaling_;
    const size_t bins = task_.bins();
    for (size_t bin = 0; bin < bins; bin += lanes) {
      Square square;
#pragma GCC unroll 16
      for (size_t i = 0; i < lanes; ++i) square[i] = load(means + (bin + i) * lanes);
      square = transposed(square);
      for (size_t c = 0; c < channels; ++c) {
        store(scaling.finish(square[c]), y + c * bins + bin, std::min(lanes, bins - bin));
      }
    }
  }

  ops::RoiTask task_;
  Scaling<T> scaling_;
  Partition partition_;
  std::vector<RegionPlanner> planners_;
  Scratch<float> column_sums_;  ///< NCHW: [image column][channel], for one row of bins.
  Scratch<float> means_;        ///< NCHW: [bin][channel].
};

}  // namespace

Variants roi_align(const Problem& problem, const Host& host) {
  const auto build = [&] {
    using enum DataType;
    return with_storage<f32, f16, bf16, qasymm8, qasymm8_signed>(
        problem.output.dtype, [&]<class T>() -> Kernel { return RegionSampler<T>(problem, host); });
  };
  return {{problem.operation.as<RoiAlign>().layout == Layout::nchw ? "planes" : "pixels", build}};
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
