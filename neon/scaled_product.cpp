// matmul of floats by weights that are codes with scales: the block formats, uint4, and int8 with a scale for a column.
//
//   unpacked_floats  Unpacks each weight to a float.
//   int8_dot         Quantizes the activations, and multiplies codes by codes. The caller must allow operands=int8.
//
// A run first converts the activations. Threads then divide the (band, panel) pairs, where a band is as many rows as
// stay in the L2 cache. A band's rows meet a panel in tiles of many rows, of a few, and of one.
#include <algorithm>
#include <array>
#include <memory>

#include "core/device.h"
#include "core/problem.h"
#include "neon/host.h"
#include "neon/partition.h"
#include "neon/scratch.h"
#include "neon/weight_panels.h"
#include "ops/product.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/scaled_product.cpp"
#include <hwy/foreach_target.h>

#include "neon/float_rows.h"
#include "neon/scaled_product.h"
#include "neon/scaled_tiles.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

/// Tiles of codes have two accumulators for each row, and only AVX-512 and NEON have the registers for eight rows.
constexpr std::array<size_t, 3> tile_heights{tile_vectors == 4 ? 8 : 5, 3, 1};
using Tiles = std::array<MultiplyTile, tile_heights.size()>;

template <class Format>
Tiles float_tiles() {
  return {multiply_floats<Format, tile_heights[0]>, multiply_floats<Format, tile_heights[1]>,
          multiply_floats<Format, 1>};
}

template <class Format, bool Native = may_have_byte_dot>
Tiles code_tiles() {
  if constexpr (Native && may_lack_byte_dot) {
    if (!has_byte_dot()) return code_tiles<Format, false>();
  }
  return {multiply_codes<Format, tile_heights[0], Native>, multiply_codes<Format, tile_heights[1], Native>,
          multiply_codes<Format, 1, Native>};
}

Tiles tiles_for(const ops::ProductTask& task, bool quantizes) {
  const auto tiles = [&]<class Format>() { return quantizes ? code_tiles<Format>() : float_tiles<Format>(); };
  if (task.weights.dtype == DataType::qasymm8_signed) return tiles.operator()<FormatInt8>();
  if (task.weights.dtype != DataType::uint4) return with_block_format(task.weights.dtype, tiles);
  return task.scale_group == 16 ? tiles.operator()<FormatUint4<16>>() : tiles.operator()<FormatUint4<32>>();
}

/// `count` is whole slices, and they share one step.
void quantize_block(const float* x, size_t count, QuantizedSlice* to) {
  Floats largest = hn::Zero(df);
  for (size_t i = 0; i < count; i += lanes) largest = hn::Max(largest, hn::Abs(load(x + i)));
  const float step = max_of_lanes(largest) / 127;
  // The reciprocal of a smaller step could overflow. Such a block is within its bound as zeros.
  const Floats to_steps = splat(step > 0x1p-100F ? 1 / step : 0.0F);
  for (size_t first = 0; first < count; first += ops::slice_elements, ++to) {
    for (size_t half = 0; half < 2; ++half) {
      Ints sum = hn::Zero(di);
      for (size_t i = 16 * half; i < 16 * half + 16; i += lanes) {
        const Ints codes = round_to_int(load(x + first + i) * to_steps);
        store(codes, reinterpret_cast<int8_t*>(to->codes.data()) + i);
        sum = sum + codes;
      }
      to->half_sums[half] = static_cast<float>(sum_of_lanes(sum));
    }
    to->sum = to->half_sums[0] + to->half_sums[1];
    to->step = step;
  }
}

class ScaledProduct {
 public:
  /// `int8_block` is 0 for activations that stay floats.
  ScaledProduct(const Problem& problem, const Host& host, size_t int8_block)
      : task_(problem),
        int8_block_(int8_block),
        tiles_(tiles_for(task_, int8_block > 0)),
        weights_(task_, lanes),
        changing_inputs_(ops::has_constant_weights(problem) ? 0 : problem.inputs.size()),
        biases_(problem, task_.bias_input, task_.out_channels(), 0),
        input_(task_.input.dtype),
        output_(task_.output.dtype),
        padded_depth_(weights_.slices * ops::slice_elements),
        row_bytes_(int8_block > 0 ? weights_.slices * sizeof(QuantizedSlice) : padded_depth_ * sizeof(float)),
        band_rows_(std::min(round_up(ceil_div(band_bytes, row_bytes_), tile_heights[0]), task_.rows())),
        bands_per_set_(ceil_div(task_.rows(), band_rows_)),
        by_panel_(host, task_.weight_sets * weights_.per_set, lanes * padded_depth_),
        by_row_(host, task_.weight_sets * task_.rows(), padded_depth_),
        by_band_and_panel_(host, task_.weight_sets * bands_per_set_ * weights_.per_set, band_rows_ * padded_depth_),
        rows_(1, task_.weight_sets * task_.rows() * row_bytes_),
        unquantized_(by_row_.parts(), int8_block > 0 ? padded_depth_ : 0) {
    if (changing_inputs_ == 0) pack_weights(problem.constants);
  }

  void run(const Arguments& arguments) const {
    std::array<const void*, max_inputs> data{};
    for (size_t i = 0; i < changing_inputs_; ++i) data[i] = arguments.inputs[i].host<const std::byte>();
    if (changing_inputs_ > 0) pack_weights(data);
    const float* biases = biases_.for_run(arguments);
    by_row_.run([&](size_t begin, size_t end, size_t part) {
      for (size_t row = begin; row < end; ++row) convert_activations(arguments.inputs[0], row, part);
    });
    by_band_and_panel_.run([&](size_t begin, size_t end, size_t /*part*/) {
      for (size_t i = begin; i < end; ++i)
        multiply_band(i / weights_.per_set, i % weights_.per_set, biases, arguments.output);
    });
  }

 private:
  static constexpr size_t band_bytes = 256U << 10U;

  void pack_weights(std::span<const void* const> data) const {
    by_panel_.run([&](size_t begin, size_t end, size_t /*part*/) {
      for (size_t panel = begin; panel < end; ++panel) weights_.pack(data, panel);
    });
  }

  /// Nothing is ever written past the depth, so the padding stays 0.
  void convert_activations(Address input, size_t row, size_t part) const {
    std::byte* to = rows_[0] + row * row_bytes_;
    float* floats = int8_block_ > 0 ? unquantized_[part] : reinterpret_cast<float*>(to);
    input_.read(input, row * task_.depth(), task_.depth(), floats);
    for (size_t k = 0; int8_block_ > 0 && k < padded_depth_; k += int8_block_)
      quantize_block(floats + k, std::min(int8_block_, padded_depth_ - k),
                     reinterpret_cast<QuantizedSlice*>(to) + k / ops::slice_elements);
  }

  void multiply_band(size_t band, size_t panel_in_set, const float* biases, Address output) const {
    const size_t set = band / bands_per_set_;
    const size_t panel = set * weights_.per_set + panel_in_set;
    const size_t column = panel_in_set * lanes;
    size_t row = set * task_.rows() + band % bands_per_set_ * band_rows_;
    const size_t end = std::min(row + band_rows_, (set + 1) * task_.rows());
    alignas(cache_line_bytes) std::array<float, tile_heights[0] * lanes> sums;
    for (size_t form = 0; form < tiles_.size(); ++form) {
      while (row + tile_heights[form] <= end) {
        tiles_[form]({{weights_.blocks(panel), weights_.groups(panel), weights_.group_shift},
                      weights_.slices,
                      rows_[0] + row * row_bytes_,
                      sums.data()});
        for (float* own = sums.data(); own < sums.data() + tile_heights[form] * lanes; own += lanes, ++row) {
          store(clamp_or_nan(load(own) + load(biases + column), splat(task_.clamp[0]), splat(task_.clamp[1])), own);
          output_.write(own, output, row * task_.out_channels() + column,
                        std::min(lanes, task_.out_channels() - column));
        }
      }
    }
  }

  ops::ProductTask task_;
  size_t int8_block_;
  Tiles tiles_;
  WeightPanels weights_;
  size_t changing_inputs_;  ///< All the inputs, if the weights must be packed on every run; else 0.
  OptionalRow biases_;
  FloatRows input_;
  FloatRows output_;
  size_t padded_depth_;
  size_t row_bytes_;  ///< Of converted activations.
  size_t band_rows_;
  size_t bands_per_set_;
  Partition by_panel_;
  Partition by_row_;
  Partition by_band_and_panel_;
  Scratch<std::byte> rows_;
  Scratch<float> unquantized_;
};

Kernel build(const Problem& problem, const Host& host, size_t int8_block) {
  return [product = std::make_shared<ScaledProduct>(problem, host, int8_block)](const Arguments& arguments) {
    product->run(arguments);
  };
}

}  // namespace

Variants scaled_product(const Problem& problem, const Host& host) {
  Variants variants;
  if (const size_t block = ops::int8_activation_block(problem); block > 0) {
    const Arithmetic needed{.operands = Arithmetic::Operands::int8, .int8_block = problem.allowed.int8_block};
    variants.push_back({"int8_dot", [&, block] { return build(problem, host, block); }, [needed] { return needed; }});
  }
  variants.push_back({"unpacked_floats", [&] { return build(problem, host, 0); }});
  return variants;
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
