#include "neon/product_loops.h"

#include <cstring>

#include "core/check.h"
#include "neon/processor.h"

namespace opsweep::cpu {
namespace {

using std::int32_t, std::size_t;

/// The terms of a sum, as runs that are contiguous in a staged band.
struct Runs {
  Runs(const ops::ProductTask& task, const ProductKernels& kernels) {
    const bool whole_rows = task.groups == 1 && task.x.dilation == 1;
    length = whole_rows ? task.x.taps * task.group_inputs : task.group_inputs;
    padded_length = round_up(length, kernels.unit);
    for (size_t i = 0; i < task.y.taps; ++i) {
      for (size_t j = 0; j < (whole_rows ? 1 : task.x.taps); ++j) {
        offsets.push_back((i * task.y.dilation * task.x.padded() + j * task.x.dilation) * task.in_channels());
      }
    }
  }

  std::vector<size_t> offsets;
  size_t length;
  size_t padded_length;  ///< The extra weights are 0.
};

struct Panel {
  size_t channel;  ///< The first of the output.
  size_t columns;
  size_t input_channel;
  size_t byte_offset;  ///< In its set of weights.
};

class PackedWeights {
 public:
  PackedWeights(const ops::ProductTask& task, const ProductKernels& kernels)
      : runs(task, kernels),
        task_(task),
        kernels_(kernels),
        set_bytes_(lay_out_panels()),
        packed_(task.weight_sets, set_bytes_),
        stages_(3, task.out_channels()),
        column_(task.depth()) {}

  void pack(std::span<const void* const> data) {
    quick = true;
    for (size_t channel = 0; channel < task_.out_channels(); ++channel) {
      const ops::ChannelStage stage = task_.channel_stage(data, channel);
      biases()[channel] = stage.bias;
      multipliers()[channel] = stage.multiplier;
      shifts()[channel] = stage.shift;
      quick = quick && task_.bias_fits(stage, INT32_MAX) && (stage.shift > 0 || !task_.quantized());
    }
    for (size_t set = 0; set < task_.weight_sets; ++set) {
      for (const Panel& panel : panels) {
        for (size_t column = 0; column < panel.columns; ++column) pack_column(data[1], set, panel, column);
      }
    }
  }

  [[nodiscard]] size_t set_bytes() const { return set_bytes_; }
  [[nodiscard]] std::byte* data(size_t set, const Panel& panel) const { return packed_[set] + panel.byte_offset; }
  [[nodiscard]] int32_t* biases() const { return stages_[0]; }
  [[nodiscard]] int32_t* multipliers() const { return stages_[1]; }
  [[nodiscard]] int32_t* shifts() const { return stages_[2]; }

  Runs runs;
  std::vector<Panel> panels;
  bool quick = false;  ///< Whether ProductKernels::finish_quickly applies.

 private:
  size_t lay_out_panels() {
    const size_t widest = kernels_.lanes * kernels_.multiply.size();
    const size_t column_bytes = sizeof(int32_t) + runs.offsets.size() * runs.padded_length * kernels_.weight_bytes;
    const size_t span = kernels_.depthwise ? task_.out_channels() : task_.group_outputs;
    size_t bytes = 0;
    for (size_t channel = 0; channel < task_.out_channels(); channel += panels.back().columns) {
      const size_t columns = std::min(widest, span - channel % span);
      panels.push_back({channel, columns, channel / task_.group_outputs * task_.group_inputs, bytes});
      bytes += round_up(columns, kernels_.lanes) * column_bytes;
    }
    return bytes;
  }

  void pack_column(const void* weights, size_t set, const Panel& panel, size_t column) {
    task_.read_weights(weights, set, panel.channel + column, column_.data());
    const size_t width = round_up(panel.columns, kernels_.lanes);
    std::byte* const start = data(set, panel);
    std::byte* const terms = start + width * sizeof(int32_t);
    switch (kernels_.weight_bytes) {
      case 1: scatter(reinterpret_cast<std::int8_t*>(terms), width, column); break;
      case 2: scatter(reinterpret_cast<std::int16_t*>(terms), width, column); break;
      default: scatter(reinterpret_cast<int32_t*>(terms), width, column);
    }
    auto first = static_cast<std::uint32_t>(quick ? biases()[panel.channel + column] : 0);
    const auto zero = static_cast<std::uint32_t>(kernels_.staged_zero);
    for (const int32_t weight : column_) first -= zero * static_cast<std::uint32_t>(weight);
    std::memcpy(start + column * sizeof(first), &first, sizeof(first));
  }

  template <class Element>
  void scatter(Element* to, size_t width, size_t column) const {
    const size_t unit = kernels_.unit;
    to += column * unit;
    for (size_t run = 0; run < column_.size(); run += runs.length) {
      for (size_t k = 0; k < runs.length; k += unit, to += width * unit) {
        for (size_t i = 0; i < std::min(unit, runs.length - k); ++i) to[i] = static_cast<Element>(column_[run + k + i]);
      }
    }
  }

  const ops::ProductTask& task_;
  const ProductKernels& kernels_;
  size_t set_bytes_;
  Scratch<std::byte> packed_;
  Scratch<int32_t> stages_;
  std::vector<int32_t> column_;
};

class Product {
 public:
  Product(const Problem& problem, const Host& host, ProductKernels kernels)
      : task_(problem),
        kernels_(std::move(kernels)),
        weights_(task_, kernels_),
        constant_(ops::has_constant_weights(problem)),
        input_count_(problem.inputs.size()),
        row_bytes_(task_.x.padded() * task_.in_channels() * kernels_.element_bytes),
        band_rows_(choose_band_rows()),
        bands_(ceil_div(task_.y.out, band_rows_)),
        partition_(host, task_.images * bands_ * weights_.panels.size(),
                   band_rows_ * task_.x.out * (weights_.panels[0].columns + task_.depth())),
        staged_(partition_.parts(), staged_bytes()),
        sums_(partition_.parts(), strip_sums()),
        pixels_(round_up(band_rows_ * task_.x.out, strip_pixels)) {
    for (size_t i = 0; i < band_rows_ * task_.x.out; ++i) {
      const size_t row = i / task_.x.out * task_.y.stride;
      pixels_[i] = (row * task_.x.padded() + i % task_.x.out * task_.x.stride) * task_.in_channels();
    }
    // Nothing overwrites the padding at the sides.
    for (size_t part = 0; part < partition_.parts(); ++part) fill_with_zero(staged_[part], staged_bytes());
    if (constant_) weights_.pack(problem.constants);
  }

  void run(const Arguments& arguments) {
    if (!constant_) {
      std::array<const void*, max_inputs> data{};
      for (size_t i = 0; i < input_count_; ++i) data[i] = arguments.inputs[i].host<const std::byte>();
      weights_.pack(data);
    }
    partition_.run([&](size_t begin, size_t end, size_t part) {
      const size_t panels = weights_.panels.size();
      for (size_t band = begin / panels; band * panels < end; ++band) {
        const size_t image = band / bands_;
        const size_t row = band % bands_ * band_rows_;
        const size_t rows = std::min(band_rows_, task_.y.out - row);
        stage(arguments.inputs[0].host<const std::byte>(), image, row, rows, staged_[part]);
        const size_t first_output = (image * task_.y.out + row) * task_.x.out * task_.out_channels();
        std::byte* output = arguments.output.host<std::byte>() + first_output * size_of(task_.output.dtype);
        for (size_t i = std::max(begin, band * panels); i < std::min(end, (band + 1) * panels); ++i) {
          multiply(weights_.panels[i - band * panels], image, rows * task_.x.out, part, output);
        }
      }
    });
  }

 private:
  /// A band stays in the first cache while the weights do. It grows with them, to be worth their fetching.
  [[nodiscard]] size_t choose_band_rows() const {
    const size_t budget = std::clamp<size_t>(weights_.set_bytes(), 16U << 10U, 384U << 10U);
    const size_t fitting = budget / std::max(row_bytes_ * task_.y.stride, task_.x.out * task_.out_channels() / 2);
    const size_t worth_overlap = 4 * (task_.y.reach(1) - 1) / task_.y.stride;
    const size_t rows = std::max({fitting, worth_overlap, ceil_div(2 * strip_pixels, task_.x.out)});
    const size_t even = ceil_div(task_.y.out, ceil_div(task_.y.out, rows));
    return std::min(task_.x.out == 1 ? round_up(even, strip_pixels) : even, task_.y.out);
  }

  [[nodiscard]] size_t staged_bytes() const {
    const double bytes = static_cast<double>(task_.y.reach(band_rows_)) * static_cast<double>(row_bytes_);
    if (bytes > 0x1p30 && bytes > static_cast<double>(memory_bytes()) / 2) {
      throw Unsupported(fmt::format("the padded input needs {} bytes; the host has {}", bytes, memory_bytes()));
    }
    return static_cast<size_t>(bytes);
  }

  [[nodiscard]] size_t strip_sums() const { return strip_pixels * kernels_.lanes * kernels_.multiply.size(); }

  /// Only bytes stage real 0 as anything but 0.
  void fill_with_zero(std::byte* to, size_t bytes) const { std::memset(to, kernels_.staged_zero, bytes); }

  void stage(const std::byte* input, size_t image, size_t out_row, size_t out_rows, std::byte* to) const {
    const ops::Side& y = task_.y;
    const size_t row_elements = task_.x.in * task_.in_channels();
    const size_t left_bytes = task_.x.before * task_.in_channels() * kernels_.element_bytes;
    const size_t end = out_row * y.stride + y.reach(out_rows);
    for (size_t row = out_row * y.stride, rows = 1; row < end; row += rows, to += rows * row_bytes_) {
      rows = 1;
      if (row < y.before || row >= y.before + y.in) {
        fill_with_zero(to, row_bytes_);
        continue;
      }
      if (task_.x.padded() == task_.x.in) rows = std::min(end, y.before + y.in) - row;
      kernels_.stage(input + (image * y.in + row - y.before) * row_elements * size_of(task_.input.dtype),
                     to + left_bytes, rows * row_elements, kernels_.staged_zero - task_.input.qinfo.offset);
    }
  }

  void multiply(const Panel& panel, size_t image, size_t pixels, size_t part, std::byte* output) const {
    const size_t vectors = ceil_div(panel.columns, kernels_.lanes);
    const size_t strip = kernels_.multiply.size() / vectors * strip_pixels;
    const auto finish = weights_.quick ? kernels_.finish_quickly : kernels_.finish;
    for (size_t first = 0; first < pixels; first += strip) {
      const size_t count = std::min(strip, pixels - first);
      kernels_.multiply[vectors - 1]({staged_[part] + panel.input_channel * kernels_.element_bytes,
                                      {&pixels_[first], count},
                                      weights_.runs.offsets,
                                      weights_.runs.padded_length,
                                      weights_.data(task_.weight_sets > 1 ? image : 0, panel),
                                      sums_[part]});
      finish({task_, sums_[part], count, panel.columns, weights_.biases() + panel.channel,
              weights_.multipliers() + panel.channel, weights_.shifts() + panel.channel,
              output + (first * task_.out_channels() + panel.channel) * size_of(task_.output.dtype)});
    }
  }

  ops::ProductTask task_;
  ProductKernels kernels_;
  PackedWeights weights_;
  bool constant_;
  size_t input_count_;
  size_t row_bytes_;  ///< Staged.
  size_t band_rows_;  ///< Of the output.
  size_t bands_;      ///< In an image.
  Partition partition_;
  Scratch<std::byte> staged_;
  Scratch<int32_t> sums_;
  std::vector<size_t> pixels_;  ///< Where each window of a band starts.
};

}  // namespace

Kernel make_product(const Problem& problem, const Host& host, ProductKernels kernels) {
  return [product = std::make_shared<Product>(problem, host, std::move(kernels))](const Arguments& arguments) {
    product->run(arguments);
  };
}

}  // namespace opsweep::cpu
