// roi_align: weighted sums over the taps of each bin, with neighbouring channels in the lanes.
#include "neon/roi_taps.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/roi_align.cpp"
#include <hwy/foreach_target.h>

#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

using Square = std::array<Floats, lanes>;

/// Each round moves the lowest bit of an element's index to the top.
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

/// The sum of `term(tap)` times the tap's weight, for one vector or for Four.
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

/// From what the input stores to what is summed, and from a sum to what the output stores.
template <class T>
struct Scaling {
  int32_t zero;
  float factor;
  float out_offset;

  [[nodiscard]] HWY_INLINE Floats value(VectorOf<T> v) const {
    if constexpr (std::is_integral_v<T>) v -= splat(zero);
    return to_float(v);
  }

  [[nodiscard]] HWY_INLINE VectorOf<T> result(Floats mean) const {
    if constexpr (std::is_integral_v<T>) {
      return round_to_int(at_most(hn::MulAdd(mean, splat(factor), splat(out_offset)), splat(256.0F)));
    } else {
      return mean;
    }
  }
};

template <class T>
class RegionSampler {
 public:
  RegionSampler(const Problem& problem, const Host& host)
      : task_(problem),
        scaling_{problem.inputs[0].qinfo.offset, task_.factor, static_cast<float>(problem.output.qinfo.offset)},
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
        // Regions overlap, so a few planes at a time stay in the cache for them all.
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

  /// NHWC: every channel of a region.
  HWY_NOINLINE void pool_pixels(const Region& region, const T* x, T* y) const {
    const Scaling<T> scaling = scaling_;
    const size_t channels = task_.channels;
    const size_t row_stride = task_.y.stride;
    const auto value = [&](VectorOf<T> v) OPSWEEP_INLINE { return scaling.value(v); };
    const auto result = [&](Floats mean) OPSWEEP_INLINE { return scaling.result(mean); };
    for (const Taps rows : region.rows) {
      for (const Taps columns : region.columns) {
        const auto mean = [&](const T* at, auto read) OPSWEEP_INLINE {
          return weighted_sum(rows, [&](size_t row) OPSWEEP_INLINE {
            return weighted_sum(
                columns, [&](size_t column) OPSWEEP_INLINE { return read(at + row * row_stride + column * channels); });
          });
        };
        for_blocks(
            channels,
            [&](size_t i) OPSWEEP_INLINE {
              const auto read = [&](const T* at) OPSWEEP_INLINE { return apply_to_each(value, load_block(at)); };
              store_block(apply_to_each(result, mean(x + i, read)), y + i);
            },
            [&](size_t i, size_t n) OPSWEEP_INLINE {
              store(result(mean(x + i, [&](const T* at) OPSWEEP_INLINE { return value(load(at, n)); })), y + i, n);
            });
        y += channels;
      }
    }
  }

  /// NCHW: a vector's worth of channels. Rows are summed with columns in the lanes, and then turned on their side.
  HWY_NOINLINE void pool_planes(const Region& region, const T* x, size_t channel, T* y, size_t part) const {
    size_t left = SIZE_MAX;
    size_t right = 0;
    for (const Taps columns : region.columns) {
      if (columns.empty()) continue;
      left = std::min<size_t>(left, columns.front().pixel);
      right = std::max<size_t>(right, columns.back().pixel + 1);
    }
    const size_t channels = std::min(lanes, task_.channels - channel);
    const size_t first = region.image + channel * task_.pixels();
    float* sums = column_sums_[part];
    float* means = means_[part];
    for (const Taps rows : region.rows) {
      for (size_t column = left; column < right; column += lanes) {
        const Square turned = transposed(sum_rows(rows, x, first + column, channels));
#pragma GCC unroll 16
        for (size_t i = 0; i < lanes; ++i) store(turned[i], sums + (column + i) * lanes);
      }
      for (const Taps columns : region.columns) {
        store(weighted_sum(columns, [&](size_t column) OPSWEEP_INLINE { return load(sums + column * lanes); }), means);
        means += lanes;
      }
    }
    write_planes(means_[part], channels, y + channel * task_.bins());
  }

  /// A vector of columns in each of `channels` planes. Spare lanes read on, unless the tensor ends there.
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

  void write_planes(const float* means, size_t channels, T* y) const {
    const Scaling<T> scaling = scaling_;
    const size_t bins = task_.bins();
    for (size_t bin = 0; bin < bins; bin += lanes) {
      Square square;
#pragma GCC unroll 16
      for (size_t i = 0; i < lanes; ++i) square[i] = load(means + (bin + i) * lanes);
      square = transposed(square);
      for (size_t c = 0; c < channels; ++c) {
        store(scaling.result(square[c]), y + c * bins + bin, std::min(lanes, bins - bin));
      }
    }
  }

  ops::RoiTask task_;
  Scaling<T> scaling_;
  Partition partition_;
  std::vector<RegionPlanner> planners_;
  Scratch<float> column_sums_;
  Scratch<float> means_;
};

}  // namespace

Variants roi_align(const Problem& problem, const Host& host) {
  const auto build = [&] {
    using enum DataType;
    return with_storage<f32, f16, qasymm8, qasymm8_signed>(
        problem.output.dtype, [&]<class T>() -> Kernel { return RegionSampler<T>(problem, host); });
  };
  return {{problem.operation.as<RoiAlign>().layout == Layout::nchw ? "planes" : "pixels", build}};
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
