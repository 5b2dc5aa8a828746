#include "neon/sliding_loops.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "core/arithmetic.h"
#include "neon/cache.h"
#include "neon/packed_weights.h"
#include "neon/partition.h"
#include "neon/scratch.h"

namespace opsweep::cpu {
namespace {

class SlidingProduct {
 public:
  SlidingProduct(const Problem& problem, const Host& host, ProductKernels kernels, SlideWindow slide)
      : task_(problem),
        kernels_(std::move(kernels)),
        slide_(slide),
        weights_(task_, kernels_),
        changing_inputs_(ops::has_constant_weights(problem) ? 0 : problem.inputs.size()),
        row_bytes_(task_.x.in * task_.groups * size_of(task_.input.dtype)),
        strip_(ceil_div(task_.x.out, ceil_div(task_.x.out, longest_strip))),
        partition_(host, task_.images * task_.y.out, task_.x.out * task_.groups),
        spare_rows_(2, row_bytes_ + cache_line_bytes),
        sums_(partition_.parts(), strip_ * kernels_.panel_columns) {
    std::memset(padding_row(), task_.quantized() ? task_.input.qinfo.offset : 0, row_bytes_);
    if (changing_inputs_ == 0) weights_.pack(problem.constants);
  }

  void run(const Arguments& arguments) {
    if (changing_inputs_ > 0) weights_.pack(arguments, changing_inputs_);
    const auto* input = arguments.inputs[0].host<const std::byte>();
    if (reads_past_rows()) std::memcpy(last_row(), input + task_.input.bytes() - row_bytes_, row_bytes_);
    partition_.run([&](std::size_t begin, std::size_t end, std::size_t part) {
      for (std::size_t row = begin; row < end; ++row) compute_row(input, row, arguments.output.host<std::byte>(), part);
    });
  }

 private:
  /// Its sums should stay in the L1 cache.
  static constexpr std::size_t longest_strip = 128;

  /// If so, the tensor's last row is read from a copy.
  [[nodiscard]] bool reads_past_rows() const { return task_.groups % kernels_.lanes != 0; }
  [[nodiscard]] std::byte* padding_row() const { return spare_rows_[0]; }
  [[nodiscard]] std::byte* last_row() const { return spare_rows_[1]; }

  /// `row` counts through the output rows of all images.
  [[nodiscard]] const std::byte* row_under(const std::byte* input, std::size_t row, std::size_t tap) const {
    const ops::Side& y = task_.y;
    const std::size_t in_image = row % y.out * y.stride + tap * y.dilation - y.before;
    if (in_image >= y.in) return padding_row();
    const std::size_t index = row / y.out * y.in + in_image;
    return reads_past_rows() && index + 1 == task_.images * y.in ? last_row() : input + index * row_bytes_;
  }

  void compute_row(const std::byte* input, std::size_t row, std::byte* output, std::size_t part) const {
    const std::size_t input_bytes = size_of(task_.input.dtype);
    const std::size_t output_bytes = size_of(task_.output.dtype);
    SlidingStrip strip{.row_pixels = task_.x.in,
                       .channels = task_.groups,
                       .flip = static_cast<std::uint8_t>(task_.input.dtype == DataType::qasymm8_signed ? 128 : 0),
                       .zero = static_cast<std::uint8_t>(kernels_.packed_zero),
                       .clamp = task_.clamp};
    for (std::size_t tap = 0; tap < task_.y.taps; ++tap) strip.rows.at(tap) = row_under(input, row, tap);
    for (const Panel& panel : weights_.panels) {
      strip.columns = panel.columns;
      strip.panel = weights_.data(0, panel);
      for (std::size_t first = 0; first < task_.x.out; first += strip_) {
        std::byte* results = output + ((row * task_.x.out + first) * task_.groups + panel.channel) * output_bytes;
        strip.left = first * task_.x.stride - task_.x.before;
        strip.pixels = std::min(strip_, task_.x.out - first);
        strip.sums = task_.quantized() ? static_cast<void*>(sums_[part]) : results;
        strip.pitch = task_.quantized() ? round_up(panel.columns, kernels_.lanes) : task_.groups;
        slide_(strip);
        if (task_.quantized()) weights_.finish()(weights_.output_of(panel, strip.sums, strip.pixels, results));
      }
      for (std::size_t tap = 0; tap < task_.y.taps; ++tap) strip.rows[tap] += panel.columns * input_bytes;
    }
  }

  ops::ProductTask task_;
  ProductKernels kernels_;
  SlideWindow slide_;
  PackedWeights weights_;
  std::size_t changing_inputs_;  ///< All the inputs, if the weights must be packed on every run; else 0.
  std::size_t row_bytes_;
  std::size_t strip_;
  Partition partition_;
  Scratch<std::byte> spare_rows_;
  Scratch<std::int32_t> sums_;
};

}  // namespace

Kernel make_sliding_product(const Problem& problem, const Host& host, ProductKernels kernels, SlideWindow slide) {
  return [product = std::make_shared<SlidingProduct>(problem, host, std::move(kernels), slide)](
             const Arguments& arguments) { product->run(arguments); };
}

}  // namespace opsweep::cpu
