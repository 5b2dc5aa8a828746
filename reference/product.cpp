// matmul and conv2d: each result is the dot product of a patch of the input with a column of the weights.
#include <opsweep/ops/conv2d.h>
#include <opsweep/ops/matmul.h>

#include "reference/float_results.h"
#include "reference/output_stage.h"
#include "reference/scaled_product.h"

namespace opsweep::reference {
namespace {

constexpr std::size_t padding = SIZE_MAX;

/// Independent products of [rows, depth] by [depth, columns], and where their elements lie in the tensors.
struct Products {
  std::size_t count;
  std::size_t rows;
  std::size_t depth;
  std::size_t columns;
  /// Gives each of a row's `depth` places in the input, or `padding`.
  std::function<void(std::size_t product, std::size_t row, std::size_t* places)> patch;
  std::function<std::size_t(std::size_t product, std::size_t column)> first_weight;
  std::size_t weight_step;  ///< From one of a column's weights to the next.
  std::function<std::size_t(std::size_t product, std::size_t row)> first_output;
  bool rows_in_memory_order;
};

Wide dot(const std::int32_t* a, const std::int32_t* b, std::size_t depth) {
  Wide sum = 0;
  for (std::size_t k = 0; k < depth; ++k) sum += std::int64_t{a[k]} * b[k];
  return sum;
}

/// For factors within +-255. A run of fixed length cannot overflow, and the compiler makes vector code of it.
Wide dot(const std::int16_t* a, const std::int16_t* b, std::size_t depth) {
  constexpr std::size_t run = 128;
  std::int64_t sum = 0;
  for (; depth >= run; depth -= run, a += run, b += run) {
    std::int32_t part = 0;
    for (std::size_t k = 0; k < run; ++k) part += a[k] * b[k];
    sum += part;
  }
  for (std::size_t k = 0; k < depth; ++k) sum += std::int64_t{a[k]} * b[k];
  return sum;
}

/// From a row and a column of codes, less their offsets, to a result: the sum, the bias, the scaling and the clamp.
template <class Integer>
class CodeResults {
 public:
  using Factor = Integer;
  using Line = std::span<const Integer>;

  explicit CodeResults(const Job& job)
      : model_(job.model()),
        output_(job.problem().output),
        clamp_(steps_after_the_sum(job).clamp),
        biases_(biases_of(job)) {
    const Inputs& inputs = job.problem().inputs;
    const Matmul op = steps_after_the_sum(job);
    for (std::size_t channel = 0; channel < biases_.size(); ++channel) {
      const double weight_scale = op.per_channel ? job.input(inputs.size() - 1).real(channel) : inputs[1].qinfo.scale;
      const ScaledFactor factor = factor_of(inputs[0].qinfo.scale * weight_scale / output_.qinfo.scale);
      factors_.push_back(factor);
      units_.push_back(OutputStage::factor(factor.multiplier, -factor.exponent) * output_.qinfo.scale);
    }
    const std::array limits = op.clamp.value_or(std::array{-HUGE_VALF, HUGE_VALF});
    stage_ = {op.rounding.value_or(Rounding::double_rounding), output_.qinfo.offset, limit_code(limits[0]),
              limit_code(limits[1])};
  }

  [[nodiscard]] Line row(Line values) const { return values; }
  [[nodiscard]] Line column(Line values) const { return values; }

  void emit(Line row, Line column, const Place& place, Emitter& out) const {
    const Wide sum = dot(row.data(), column.data(), row.size());
    const double bias = biases_[place.channel];
    const Wide biased = sum + static_cast<std::int64_t>(bias);
    const ScaledFactor& factor = factors_[place.channel];
    const bool scaled = output_.dtype != DataType::s32;
    const int shift = scaled ? -factor.exponent : 0;
    const bool judged =
        sum == saturate_int32(sum) && (model_.judges_special() || !OutputStage::overflows(biased, shift));
    const std::int64_t result =
        scaled ? stage_.code(biased, factor.multiplier, shift) : static_cast<std::int64_t>(saturate_int32(biased));
    if (!judged) {
      out.unjudged(place.index, static_cast<double>(result - output_.qinfo.offset) * output_.qinfo.scale);
    } else if (scaled) {
      // A kernel that scales in float may add the bias afterwards, and then loses what the two cancel.
      const auto product = static_cast<double>(static_cast<std::int32_t>(sum));
      const double unit = units_[place.channel];
      const double real = (product + bias) * unit;
      const double error = 4 * model_.rounding * (std::abs(product) + std::abs(bias)) * unit;
      out.scaled_code(place.index, result, clamp_(real), clamp_.reach(real, error));
    } else {
      out.integer(place.index, result);
    }
  }

 private:
  static ScaledFactor factor_of(double factor) {
    if (std::isnan(factor) || factor <= 0) return {0, 0};
    const ScaledFactor split = split_factor(std::min(factor, 0x1p29));
    return split.exponent < -31 ? ScaledFactor{0, 0} : split;
  }

  [[nodiscard]] Wide limit_code(float limit) const {
    return std::llround(std::clamp(limit / output_.qinfo.scale, -0x1p30F, 0x1p30F)) + output_.qinfo.offset;
  }

  const ErrorModel& model_;
  const TensorInfo& output_;
  RealClamp clamp_;
  std::vector<double> biases_;
  std::vector<ScaledFactor> factors_;
  std::vector<double> units_;  ///< The real value of 1 in each channel's sums.
  OutputStage stage_;
};

/// A float, or a code less its offset.
template <class Factor>
Factor factor_at(const TensorInfo& tensor, const void* data, std::size_t index) {
  return static_cast<Factor>(load_element(tensor.dtype, data, index) -
                             (is_quantized(tensor.dtype) ? tensor.qinfo.offset : 0));
}

template <class Results>
void multiply_as(const Job& job, const Products& p, const Results& results) {
  using Factor = typename Results::Factor;
  const Inputs& tensors = job.problem().inputs;
  const void* input = job.input(0).data();
  const void* stored_weights = job.input(1).data();
  std::vector<Factor> weights(p.count * p.columns * p.depth);
  std::vector<typename Results::Line> columns(p.count * p.columns, results.column({}));
  job.for_each(columns.size(), [&](std::size_t line, Emitter& /*out*/) {
    const std::size_t first = p.first_weight(line / p.columns, line % p.columns);
    for (std::size_t k = 0; k < p.depth; ++k)
      weights[line * p.depth + k] = factor_at<Factor>(tensors[1], stored_weights, first + k * p.weight_step);
    columns[line] = results.column({&weights[line * p.depth], p.depth});
  });

  // A few rows at a time share each column while it is in the cache. Threads divide the columns too, since there may
  // be only one row.
  constexpr std::size_t together = 16;
  constexpr std::size_t slice = 512;
  const std::size_t slices = (p.columns + slice - 1) / slice;
  const std::size_t channels = extent(job.problem().output, 0);
  job.for_each((p.rows + together - 1) / together * p.count * slices, [&](std::size_t task, Emitter& out) {
    const std::size_t first_column = task % slices * slice;
    const std::size_t product = task / slices % p.count;
    const std::size_t first_row = task / slices / p.count * together;
    const std::size_t rows = std::min(together, p.rows - first_row);
    std::vector<std::size_t> places(p.depth);
    std::vector<Factor> patches(rows * p.depth);
    std::vector<typename Results::Line> lines;
    lines.reserve(rows);
    std::array<std::size_t, together> outputs{};
    std::array<bool, together> padded{};
    for (std::size_t row = 0; row < rows; ++row) {
      p.patch(product, first_row + row, places.data());
      outputs[row] = p.first_output(product, first_row + row);
      for (std::size_t k = 0; k < p.depth; ++k) {
        padded[row] = padded[row] || places[k] == padding;
        if (places[k] != padding) patches[row * p.depth + k] = factor_at<Factor>(tensors[0], input, places[k]);
      }
      lines.push_back(results.row({&patches[row * p.depth], p.depth}));
    }
    for (std::size_t column = first_column; column < std::min(first_column + slice, p.columns); ++column) {
      const std::size_t channel = outputs[0] % channels + column;
      for (std::size_t row = 0; row < rows; ++row)
        results.emit(lines[row], columns[product * p.columns + column], {outputs[row] + column, channel, padded[row]},
                     out);
    }
  });
}

void multiply(const Job& job, const Products& products) {
  const Inputs& tensors = job.problem().inputs;
  const auto has_zero_code = [](const TensorInfo& t) {
    return t.qinfo.offset >= code_range(t.dtype).lowest && t.qinfo.offset <= code_range(t.dtype).highest;
  };
  if (!is_quantized(tensors[0].dtype)) {
    multiply_as(job, products, FloatResults(job, products.rows_in_memory_order));
  } else if (has_zero_code(tensors[0]) && has_zero_code(tensors[1])) {
    multiply_as(job, products, CodeResults<std::int16_t>(job));
  } else {
    multiply_as(job, products, CodeResults<std::int32_t>(job));
  }
}

}  // namespace

void matmul(const Job& job) {
  const Problem& problem = job.problem();
  if (is_float(problem.inputs[0].dtype) && !is_float(problem.inputs[1].dtype)) {
    multiply_by_scaled_weights(job);
    return;
  }
  const bool transposed = problem.operation.as<Matmul>().transpose_weights;
  const std::size_t depth = extent(problem.inputs[0], 0);
  const std::size_t columns = extent(problem.output, 0);
  const std::size_t count = problem.inputs[1].elements() / (depth * columns);
  const std::size_t rows = problem.output.elements() / (count * columns);

  const auto patch = [&](std::size_t product, std::size_t row, std::size_t* places) {
    for (std::size_t k = 0; k < depth; ++k) places[k] = (product * rows + row) * depth + k;
  };
  const auto first_weight = [&](std::size_t product, std::size_t column) {
    return product * depth * columns + (transposed ? column * depth : column);
  };
  const auto first_output = [&](std::size_t product, std::size_t row) { return (product * rows + row) * columns; };
  multiply(job, {count, rows, depth, columns, patch, first_weight, transposed ? 1 : columns, first_output, true});
}

void conv2d(const Job& job) {
  const Problem& problem = job.problem();
  const auto op = problem.operation.as<Conv2d>();
  const Shape& in = problem.inputs[0].shape;
  const Shape& kernel = problem.inputs[1].shape;
  const Shape& out = problem.output.shape;
  const auto groups = static_cast<std::size_t>(op.groups);
  const std::size_t channels = extent(problem.output, 0);
  const std::size_t depth = problem.inputs[1].elements() / channels;
  const std::size_t columns = channels / groups;

  const auto patch = [&](std::size_t group, std::size_t row, std::size_t* places) {
    const auto pixel = static_cast<std::int64_t>(row);
    const std::int64_t image = pixel / (out[1] * out[2]);
    const std::int64_t top = pixel / out[2] % out[1] * op.stride[0] - op.padding[0];
    const std::int64_t left = pixel % out[2] * op.stride[1] - op.padding[2];
    for (std::int64_t i = 0; i < kernel[1]; ++i) {
      for (std::int64_t j = 0; j < kernel[2]; ++j) {
        const std::int64_t y = top + i * op.dilation[0];
        const std::int64_t x = left + j * op.dilation[1];
        const bool inside = y >= 0 && y < in[1] && x >= 0 && x < in[2];
        for (std::int64_t c = 0; c < kernel[3]; ++c) {
          const std::int64_t channel = static_cast<std::int64_t>(group) * kernel[3] + c;
          *places++ = inside ? static_cast<std::size_t>(((image * in[1] + y) * in[2] + x) * in[3] + channel) : padding;
        }
      }
    }
  };
  const auto first_weight = [&](std::size_t group, std::size_t column) { return (group * columns + column) * depth; };
  const auto first_output = [&](std::size_t group, std::size_t row) { return row * channels + group * columns; };
  multiply(job,
           {groups, problem.output.elements() / channels, depth, columns, patch, first_weight, 1, first_output, false});
}

}  // namespace opsweep::reference
