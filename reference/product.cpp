// matmul and conv2d: each result is the dot product of a patch of the input with a column of the weights.
#include <opsweep/ops/conv2d.h>
#include <opsweep/ops/matmul.h>

#include "reference/clamp.h"
#include "reference/job.h"
#include "reference/output_stage.h"

namespace opsweep::reference {
namespace {

constexpr std::size_t padding = SIZE_MAX;

std::size_t extent(const TensorInfo& tensor, std::size_t from_end) {
  return static_cast<std::size_t>(tensor.shape[tensor.shape.size() - 1 - from_end]);
}

/// Independent products of [rows, depth] by [depth, columns], and where their elements lie in the tensors.
struct Products {
  std::size_t count;
  std::size_t rows;
  std::size_t depth;
  std::size_t columns;
  /// Gives each of a row's `depth` places in the input, or `padding`.
  std::function<void(std::size_t product, std::size_t row, std::size_t* places)> patch;
  std::function<std::size_t(std::size_t product, std::size_t k, std::size_t column)> weight;
  std::function<std::size_t(std::size_t product, std::size_t row)> first_output;
};

struct FloatSum {
  double value = 0;
  double magnitude = 0;
};

FloatSum dot(const float* a, const float* b, std::size_t depth) {
  double value = 0;
  double magnitude = 0;
#pragma omp simd reduction(+ : value, magnitude)
  for (std::size_t k = 0; k < depth; ++k) {
    const double term = double{a[k]} * b[k];
    value += term;
    magnitude += std::abs(term);
  }
  return {value, magnitude};
}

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

/// From a sum to a result: the bias, the scaling and the clamp.
class Finish {
 public:
  Finish(const Job& job, std::size_t depth)
      : job_(job), op_(job.problem().operation.as<Matmul>()), depth_(static_cast<double>(depth)) {
    const Problem& problem = job.problem();
    const std::array limits = op_.clamp.value_or(std::array{-HUGE_VALF, HUGE_VALF});
    for (std::size_t channel = 0; channel < extent(problem.output, 0); ++channel) {
      biases_.push_back(op_.bias ? job.input(2).real(channel) : 0);
      const double weight_scale =
          op_.per_channel ? job.input(problem.inputs.size() - 1).real(channel) : problem.inputs[1].qinfo.scale;
      factors_.push_back(factor_of(problem.inputs[0].qinfo.scale * weight_scale / problem.output.qinfo.scale));
    }
    stage_ = {op_.rounding.value_or(Rounding::double_rounding), problem.output.qinfo.offset, limit_code(limits[0]),
              limit_code(limits[1])};
  }

  void operator()(FloatSum sum, bool ambiguous, std::size_t index, std::size_t channel, Emitter& out) const {
    const ErrorModel& model = job_.model();
    const double value = sum.value + biases_[channel];
    const double magnitude = sum.magnitude + std::abs(biases_[channel]);
    const double bound = 2 * model.rounding * (depth_ + 2) * magnitude;
    const bool judged = std::isfinite(magnitude) ? magnitude + bound <= model.largest : model.strict() && !ambiguous;
    const RealClamp clamp(op_.clamp);
    if (judged) {
      clamp.emit(out, index, value, bound);
    } else {
      out.unjudged(index, clamp(value));
    }
  }

  void operator()(Wide sum, bool /*ambiguous*/, std::size_t index, std::size_t channel, Emitter& out) const {
    const TensorInfo& output = job_.problem().output;
    const Wide biased = sum + static_cast<std::int64_t>(biases_[channel]);
    const int shift = output.dtype == DataType::s32 ? 0 : -factors_[channel].exponent;
    const bool judged = sum == saturate_int32(sum) && (job_.model().strict() || !OutputStage::overflows(biased, shift));
    const std::int64_t result = output.dtype == DataType::s32
                                    ? static_cast<std::int64_t>(saturate_int32(biased))
                                    : stage_.code(biased, factors_[channel].multiplier, shift);
    if (!judged) {
      out.unjudged(index, static_cast<double>(result - output.qinfo.offset) * output.qinfo.scale);
    } else if (output.dtype == DataType::s32) {
      out.integer(index, result);
    } else {
      out.code(index, result);
    }
  }

 private:
  static ScaledFactor factor_of(double factor) {
    if (std::isnan(factor) || factor <= 0) return {0, 0};
    const ScaledFactor split = split_factor(std::min(factor, 0x1p29));
    return split.exponent < -31 ? ScaledFactor{0, 0} : split;
  }

  [[nodiscard]] Wide limit_code(float limit) const {
    const Quantization& qinfo = job_.problem().output.qinfo;
    return std::llround(std::clamp(limit / qinfo.scale, -0x1p30F, 0x1p30F)) + qinfo.offset;
  }

  const Job& job_;
  Matmul op_;  // Conv2d has the same fields for these steps.
  double depth_;
  std::vector<double> biases_;
  std::vector<ScaledFactor> factors_;
  OutputStage stage_;
};

/// A float, or a code less its offset.
template <class Factor>
Factor factor_at(const TensorInfo& tensor, const void* data, std::size_t index) {
  return static_cast<Factor>(load_element(tensor.dtype, data, index) -
                             (is_quantized(tensor.dtype) ? tensor.qinfo.offset : 0));
}

template <class Factor>
void multiply_as(const Job& job, const Products& p) {
  const Inputs& tensors = job.problem().inputs;
  const void* input = job.input(0).data();
  const void* stored_weights = job.input(1).data();
  std::vector<Factor> weights(p.count * p.columns * p.depth);
  for (std::size_t line = 0; line < p.count * p.columns; ++line) {
    for (std::size_t k = 0; k < p.depth; ++k) {
      const std::size_t place = p.weight(line / p.columns, k, line % p.columns);
      weights[line * p.depth + k] = factor_at<Factor>(tensors[1], stored_weights, place);
    }
  }

  // A few rows at a time share each column while it is in the cache.
  constexpr std::size_t together = 16;
  const Finish finish(job, p.depth);
  const std::size_t channels = extent(job.problem().output, 0);
  job.for_each((p.rows + together - 1) / together * p.count, [&](std::size_t task, Emitter& out) {
    const std::size_t product = task % p.count;
    const std::size_t first_row = task / p.count * together;
    const std::size_t rows = std::min(together, p.rows - first_row);
    std::vector<std::size_t> places(p.depth);
    std::vector<Factor> patches(rows * p.depth);
    std::array<std::size_t, together> outputs{};
    std::array<bool, together> padded{};
    for (std::size_t row = 0; row < rows; ++row) {
      p.patch(product, first_row + row, places.data());
      outputs[row] = p.first_output(product, first_row + row);
      for (std::size_t k = 0; k < p.depth; ++k) {
        padded[row] = padded[row] || places[k] == padding;
        if (places[k] != padding) patches[row * p.depth + k] = factor_at<Factor>(tensors[0], input, places[k]);
      }
    }
    for (std::size_t column = 0; column < p.columns; ++column) {
      const Factor* line = &weights[(product * p.columns + column) * p.depth];
      // A kernel may skip the padding or multiply by it, and a non-finite weight tells the two apart.
      const bool wild = std::is_floating_point_v<Factor> &&
                        !std::all_of(line, line + p.depth, [](Factor w) { return std::isfinite(w); });
      for (std::size_t row = 0; row < rows; ++row) {
        finish(dot(&patches[row * p.depth], line, p.depth), padded[row] && wild, outputs[row] + column,
               outputs[0] % channels + column, out);
      }
    }
  });
}

void multiply(const Job& job, const Products& products) {
  const Inputs& tensors = job.problem().inputs;
  const auto has_zero_code = [](const TensorInfo& t) {
    return t.qinfo.offset >= code_range(t.dtype).lowest && t.qinfo.offset <= code_range(t.dtype).highest;
  };
  if (!is_quantized(tensors[0].dtype)) {
    multiply_as<float>(job, products);
  } else if (has_zero_code(tensors[0]) && has_zero_code(tensors[1])) {
    multiply_as<std::int16_t>(job, products);
  } else {
    multiply_as<std::int32_t>(job, products);
  }
}

}  // namespace

void matmul(const Job& job) {
  const Problem& problem = job.problem();
  const bool transposed = problem.operation.as<Matmul>().transpose_weights;
  const std::size_t depth = extent(problem.inputs[0], 0);
  const std::size_t columns = extent(problem.output, 0);
  const std::size_t count = problem.inputs[1].elements() / (depth * columns);
  const std::size_t rows = problem.output.elements() / (count * columns);

  const auto patch = [&](std::size_t product, std::size_t row, std::size_t* places) {
    for (std::size_t k = 0; k < depth; ++k) places[k] = (product * rows + row) * depth + k;
  };
  const auto weight = [&](std::size_t product, std::size_t k, std::size_t column) {
    return product * depth * columns + (transposed ? column * depth + k : k * columns + column);
  };
  const auto first_output = [&](std::size_t product, std::size_t row) { return (product * rows + row) * columns; };
  multiply(job, {count, rows, depth, columns, patch, weight, first_output});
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
  const auto weight = [&](std::size_t group, std::size_t k, std::size_t column) {
    return (group * columns + column) * depth + k;
  };
  const auto first_output = [&](std::size_t group, std::size_t row) { return row * channels + group * columns; };
  multiply(job, {groups, problem.output.elements() / channels, depth, columns, patch, weight, first_output});
}

}  // namespace opsweep::reference
