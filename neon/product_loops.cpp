#include "neon/product_loops.h"

#include <fmt/core.h>
#include <opsweep/error.h>
#include <opsweep/tensor_info.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "core/arithmetic.h"
#include "core/device.h"
#include "core/problem.h"
#include "neon/host.h"
#include "neon/packed_weights.h"
#include "neon/partition.h"
#include "neon/processor.h"
#include "neon/scratch.h"
#include "ops/product.h"

namespace opsweep::cpu {
namespace {

using std::int32_t, std::size_t;

/// Whether the windows read under half of a side, because of a large stride, dilation or padding.
bool is_sparse(const ops::Side& side) { return side.padded() > 2 * side.out * side.taps; }

/// Under a 1x1 window the pixels of all images are the rows of one matrix, which bands can cut anywhere.
ops::ProductTask flattened(ops::ProductTask task) {
  if (!task.pointwise()) return task;
  task.y = {task.rows(), task.rows()};
  task.x = {};
  task.images = task.weight_sets;
  return task;
}

/// The geometry of the packed input. Of a sparse side it has only the taps, window after window.
ops::ProductTask as_packed(ops::ProductTask task) {
  for (ops::Side* side : {&task.y, &task.x}) {
    if (is_sparse(*side)) *side = {side->out * side->taps, side->out, side->taps, side->taps};
  }
  return task;
}

/// The input pixel at a packed position along `side`. For padding it is `side.in` or more, by wrapping if need be.
size_t source_of(const ops::Side& side, size_t packed) {
  const size_t padded =
      is_sparse(side) ? packed / side.taps * side.stride + packed % side.taps * side.dilation : packed;
  return padded - side.before;
}

/// The Kernel of a product. Threads divide the (band, panel) pairs, and each packs the bands that it needs for itself.
class Product {
 public:
  Product(const Problem& problem, const Host& host, ProductKernels kernels)
      : given_(flattened(ops::ProductTask(problem))),
        task_(as_packed(given_)),
        kernels_(std::move(kernels)),
        weights_(task_, kernels_),
        changing_inputs_(ops::has_constant_weights(problem) ? 0 : problem.inputs.size()),
        row_bytes_(task_.x.padded() * task_.in_channels() * kernels_.element_bytes),
        strip_(kernels_.has_matrices() ? kernels_.matrices.strip_rows : strip_pixels),
        slice_terms_(choose_slice_terms()),
        band_rows_(choose_band_rows()),
        bands_per_image_(ceil_div(task_.y.out, band_rows_)),
        partition_(host, task_.images * bands_per_image_ * weights_.panels.size(),
                   band_rows_ * task_.x.out * (weights_.panels[0].columns + task_.depth())),
        packed_band_(partition_.parts(), reads_in_place() ? 0 : band_bytes() + taps_overhang()),
        rearranged_(partition_.parts(), rearranged_bytes()),
        sums_(partition_.parts(), strip_ * kernels_.panel_columns),
        window_starts_(band_rows_ * task_.x.out) {
    locate_windows();
    // pack_band never writes the left and right padding, so it is filled once, here.
    for (size_t part = 0; part < partition_.parts() && !reads_in_place(); ++part)
      fill_with_zero(packed_band_[part], band_bytes());
    if (changing_inputs_ == 0) weights_.pack(problem.constants);
  }

  void run(const Arguments& arguments) {
    if (changing_inputs_ > 0) weights_.pack(arguments, changing_inputs_);
    partition_.run([&](size_t begin, size_t end, size_t part) {
      const size_t panels = weights_.panels.size();
      kernels_.matrices.begin();
      for (size_t band = begin / panels; band * panels < end; ++band) {
        const size_t image = band / bands_per_image_;
        const size_t row = band % bands_per_image_ * band_rows_;
        const size_t rows = std::min(band_rows_, task_.y.out - row);
        const std::byte* inputs = prepare_band(arguments.inputs[0].host<const std::byte>(), image, row, rows, part);
        const size_t first_output = (image * task_.y.out + row) * task_.x.out * task_.out_channels();
        std::byte* output = arguments.output.host<std::byte>() + first_output * size_of(task_.output.dtype);
        for (size_t term = 0; term < weights_.runs.padded_stretch; term += slice_terms_) {
          for (size_t i = std::max(begin, band * panels); i < std::min(end, (band + 1) * panels); ++i)
            multiply_panel(weights_.panels[i - band * panels], term, image, inputs, rows * task_.x.out, part, output);
        }
      }
      kernels_.matrices.end();
    });
  }

 private:
  [[nodiscard]] bool stores_results() const { return task_.output.dtype == DataType::f32 && !kernels_.has_matrices(); }

  /// Between slices the sums wait in the output, so only float32 results have more than one.
  [[nodiscard]] size_t choose_slice_terms() const {
    constexpr size_t most = 768;
    const size_t terms = weights_.runs.padded_stretch;
    if (!stores_results() || kernels_.depthwise || weights_.runs.offsets.size() > 1 || task_.rows() == 1) return terms;
    return round_up(ceil_div(terms, ceil_div(terms, most)), 16);
  }

  /// Every panel reads the whole band, and every band reads all the weights. Small weights stay in the L1 cache, and
  /// the band should too. Large ones are fetched again for each band, so bands grow with them, to about L2's size.
  [[nodiscard]] size_t choose_band_rows() const {
    constexpr size_t min_band_bytes = 16U << 10U;
    const size_t budget = std::clamp(weights_.set_bytes(), min_band_bytes, band_cache_bytes());
    // An output row counts for the input that it needs, or for half its own elements if that is more.
    const size_t input_bytes =
        kernels_.has_matrices() ? task_.x.out * matrix_row_bytes() : row_bytes_ * task_.y.stride * interleaved_taps();
    const size_t slices = ceil_div(weights_.runs.padded_stretch, slice_terms_);
    const size_t fitting = budget / std::max(input_bytes / slices, task_.x.out * task_.out_channels() / 2);
    // Neighbouring bands both pack the input rows that they share. This keeps those to about a quarter of a band.
    const size_t worth_overlap = 4 * (task_.y.reach(1) - 1) / task_.y.stride;
    const size_t two_strips = ceil_div(2 * strip_pixels, task_.x.out);
    const size_t rows = std::max({fitting, worth_overlap, two_strips});
    // As many bands, but of equal heights. A matrix has one pixel in a row, so its bands can be whole strips.
    const size_t balanced = ceil_div(task_.y.out, ceil_div(task_.y.out, rows));
    return std::min(task_.x.out == 1 ? round_up(balanced, kernels_.has_matrices() ? 32 : strip_pixels) : balanced,
                    task_.y.out);
  }

  void locate_windows() {
    for (size_t i = 0; i < band_rows_ * task_.x.out; ++i) {
      const size_t row = i / task_.x.out * task_.y.stride;
      window_starts_[i] = (row * task_.x.padded() + i % task_.x.out * task_.x.stride) * task_.in_channels();
    }
  }

  /// Huge padding can make a band far larger than the input. A double cannot overflow on the way.
  [[nodiscard]] size_t band_bytes() const {
    const double bytes = static_cast<double>(task_.y.reach(band_rows_)) * static_cast<double>(row_bytes_);
    if (bytes > 0x1p30 && bytes > static_cast<double>(memory_bytes()) / 2) {
      throw Unsupported(fmt::format("the padded input needs {} bytes; the host has {}", bytes, memory_bytes()));
    }
    return static_cast<size_t>(bytes);
  }

  /// An input without windows needs no packing if it is laid out as matrices anyway, or if no load can pass its end.
  [[nodiscard]] bool reads_in_place() const {
    const bool is_packed = kernels_.packing_copies && !kernels_.depthwise &&
                           weights_.runs.length * kernels_.element_bytes % kernels_.load_bytes == 0;
    return given_.pointwise() && (is_packed || kernels_.has_matrices());
  }
  [[nodiscard]] size_t matrix_row_bytes() const { return weights_.runs.padded_depth * kernels_.element_bytes; }
  [[nodiscard]] size_t interleaved_taps() const { return kernels_.depthwise ? kernels_.unit : 1; }
  [[nodiscard]] size_t tap_step() const { return task_.x.taps > 1 ? task_.x.dilation * task_.in_channels() : 0; }
  /// Interleaving reads this far past the band. What it finds there meets weights of 0.
  [[nodiscard]] size_t taps_overhang() const { return (interleaved_taps() - 1) * tap_step() * kernels_.element_bytes; }

  [[nodiscard]] size_t rearranged_bytes() const {
    if (kernels_.has_matrices())
      return round_up(band_rows_ * task_.x.out, kernels_.matrices.tile_rows) * matrix_row_bytes();
    return interleaved_taps() > 1 ? round_up(band_bytes(), cache_line_bytes) * interleaved_taps() : 0;
  }

  /// Gives the inputs of `rows` output rows as the form's kernel reads them.
  const std::byte* prepare_band(const std::byte* input, size_t image, size_t row, size_t rows, size_t part) const {
    const std::byte* band = reads_in_place() ? input + (image * task_.y.in + row) * row_bytes_ : packed_band_[part];
    if (!reads_in_place()) pack_band(input, image, row, rows, packed_band_[part]);
    if (kernels_.has_matrices()) {
      kernels_.matrices.lay_out({band,
                                 {window_starts_.data(), rows * task_.x.out},
                                 weights_.runs.offsets,
                                 weights_.runs.length * kernels_.element_bytes,
                                 matrix_row_bytes() / kernels_.matrices.step_bytes,
                                 reads_in_place() && task_.input.dtype == DataType::qasymm8,
                                 rearranged_[part]});
    } else if (interleaved_taps() > 1) {
      const size_t count = task_.y.reach(rows) * row_bytes_ / kernels_.element_bytes;
      kernels_.interleave_taps(band, rearranged_[part], count, tap_step());
    } else {
      return band;
    }
    return rearranged_[part];
  }

  /// Fills with real 0. memset is enough, because `packed_zero` is 0 for every element wider than a byte.
  void fill_with_zero(std::byte* to, size_t bytes) const { std::memset(to, kernels_.packed_zero, bytes); }

  /// Packs the input rows under `out_rows` output rows, from `out_row` on. `row` counts packed rows of the image.
  void pack_band(const std::byte* input, size_t image, size_t out_row, size_t out_rows, std::byte* to) const {
    const ops::Side& y = given_.y;
    const size_t end = out_row * task_.y.stride + task_.y.reach(out_rows);
    // With no padding at the sides, the rows are contiguous in the band too, and one call packs them all.
    const bool contiguous = given_.x.padded() == given_.x.in && !is_sparse(given_.x) && !is_sparse(y);
    for (size_t row = out_row * task_.y.stride, rows = 1; row < end; row += rows, to += rows * row_bytes_) {
      const size_t source = source_of(y, row);
      rows = contiguous && source < y.in ? std::min(end - row, y.in - source) : 1;
      if (source < y.in) {
        pack_rows(input, (image * y.in + source) * given_.x.in, rows, to);
      } else {
        fill_with_zero(to, row_bytes_);
      }
    }
  }

  void pack_rows(const std::byte* input, size_t first_pixel, size_t rows, std::byte* to) const {
    const ops::Side& x = given_.x;
    const size_t channels = task_.in_channels();
    const auto pack = [&](size_t source, size_t position, size_t pixels) {
      kernels_.pack_input(input + (first_pixel + source) * channels * size_of(task_.input.dtype),
                          to + position * channels * kernels_.element_bytes, pixels * channels,
                          kernels_.packed_zero - task_.input.qinfo.offset);
    };
    if (!is_sparse(x)) {
      pack(0, x.before, rows * x.in);
      return;
    }
    for (size_t position = 0; position < task_.x.in; ++position) {
      if (source_of(x, position) < x.in) pack(source_of(x, position), position, 1);
    }
  }

  /// Adds the slice from `term` on to a panel's channels, for the first `pixels` pixels of the band, strip by strip.
  void multiply_panel(const Panel& panel, size_t term, size_t image, const std::byte* inputs, size_t pixels,
                      size_t part, std::byte* output) const {
    const size_t set = task_.weight_sets > 1 ? image : 0;
    const size_t width = round_up(panel.columns, kernels_.lanes);
    // A narrower panel leaves room in `sums_` for longer strips.
    const size_t strip = kernels_.panel_columns / width * strip_;
    const FinishStrip finish = weights_.finish();
    const size_t terms_left = weights_.runs.padded_stretch - term;
    const bool stores_codes =
        kernels_.finishes_tiles && weights_.starts_from_bias && panel.columns == kernels_.panel_columns;
    const MatrixKernels& matrices = kernels_.matrices;
    const size_t steps = kernels_.has_matrices() ? matrix_row_bytes() / matrices.step_bytes : 1;
    const std::span<const std::byte> after = weights_.after(set, panel);
    // Matrices take 32 rows at a time, by half a panel.
    Prefetcher next_panel(after, 2 * steps * ceil_div(pixels, 32));
    for (size_t first = 0; first < pixels; first += strip) {
      const size_t count = std::min(strip, pixels - first);
      std::byte* results = output + (first * task_.out_channels() + panel.channel) * size_of(task_.output.dtype);
      const StripOutput unfinished = weights_.output_of(panel, sums_[part], count, results);
      if (kernels_.has_matrices()) {
        matrices.multiply({inputs + first * matrix_row_bytes(), count, steps, weights_.data(set, panel), width,
                           sums_[part], next_panel});
      } else {
        kernels_.multiply[width / kernels_.lanes - 1](
            {inputs + (panel.input_channel * interleaved_taps() + term) * kernels_.element_bytes,
             {&window_starts_[first], count},
             weights_.runs.offsets,
             std::min(slice_terms_, terms_left),
             weights_.data(set, panel),
             after.size(),
             stores_results() ? static_cast<void*>(results) : sums_[part],
             stores_results() ? task_.out_channels() : width,
             terms_left <= slice_terms_ ? task_.clamp : std::array{-HUGE_VALF, HUGE_VALF},
             stores_codes ? &unfinished : nullptr,
             stores_results() ? panel.columns : width,
             term});
      }
      if (!stores_results() && !stores_codes) finish(unfinished);
    }
  }

  ops::ProductTask given_;
  ops::ProductTask task_;  ///< With the geometry of the packed input.
  ProductKernels kernels_;
  PackedWeights weights_;
  size_t changing_inputs_;  ///< All the inputs, if the weights must be packed on every run; else 0.
  size_t row_bytes_;        ///< Of a packed input row.
  size_t strip_;            ///< The pixels of a strip, for a panel of full width.
  size_t slice_terms_;
  size_t band_rows_;  ///< Of the output.
  size_t bands_per_image_;
  Partition partition_;
  Scratch<std::byte> packed_band_;
  Scratch<std::byte> rearranged_;
  Scratch<int32_t> sums_;
  std::vector<size_t> window_starts_;  ///< Where each pixel's window starts in a packed band.
};

}  // namespace

Kernel make_product(const Problem& problem, const Host& host, ProductKernels kernels) {
  return [product = std::make_shared<Product>(problem, host, std::move(kernels))](const Arguments& arguments) {
    product->run(arguments);
  };
}

}  // namespace opsweep::cpu
