#include "ops/product.h"

#include <opsweep/element.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/arithmetic.h"
#include "core/fixed_point.h"

namespace opsweep::ops {
namespace {

std::size_t as_size(std::int64_t value) { return static_cast<std::size_t>(value); }

void set_matmul_geometry(ProductTask& task, const Matmul& op) {
  const Shape& shape = task.input.shape;
  task.group_inputs = as_size(shape.back());
  task.group_outputs = as_size(task.output.shape.back());
  task.images = task.weight_sets = span_of(task.weights.shape, 0, task.weights.shape.size() - 2);
  task.y.in = task.y.out = task.input.elements() / (task.images * task.group_inputs);
  task.depth_major = !op.transpose_weights;
}

void set_conv2d_geometry(ProductTask& task, const Conv2d& op) {
  const auto side = [&](std::size_t i) {
    return Side{as_size(task.input.shape[i + 1]), as_size(task.output.shape[i + 1]), as_size(task.weights.shape[i + 1]),
                as_size(op.stride.at(i)),         as_size(op.dilation.at(i)),        as_size(op.padding.at(2 * i)),
                as_size(op.padding.at(2 * i + 1))};
  };
  task.images = as_size(task.input.shape[0]);
  task.y = side(0);
  task.x = side(1);
  task.groups = as_size(op.groups);
  task.group_inputs = as_size(task.weights.shape[3]);
  task.group_outputs = as_size(task.weights.shape[0]) / task.groups;

  if (!task.pointwise()) return;
  const std::size_t pixels = task.images * task.y.in * task.x.in;
  task.images = 1;
  task.y = {pixels, pixels};
  task.x = {};
}

/// As TFLite computes an activation's range: a float32 quotient, with halves away from zero.
std::int32_t code_of_limit(float limit, const TensorInfo& output) {
  const CodeRange codes = code_range(output.dtype);
  const double code = double{std::round(limit / output.qinfo.scale)} + output.qinfo.offset;
  return static_cast<std::int32_t>(std::clamp<double>(code, codes.lowest, codes.highest));
}

template <class Stored>
void gather(const Stored* from, std::size_t stride, std::size_t count, std::int32_t offset, std::int32_t* to) {
  for (std::size_t k = 0; k < count; ++k) {
    if constexpr (std::is_integral_v<Stored>) {
      to[k] = from[k * stride] - offset;
    } else {
      std::memcpy(to + k, from + k * stride, sizeof(*to));
    }
  }
}

}  // namespace

ProductTask::ProductTask(const Problem& problem)
    : input(problem.inputs[0]), weights(problem.inputs[1]), output(problem.output) {
  const auto op = problem.operation.as<Matmul>();  // Conv2d's output stage has the same fields.
  if (problem.operation.name == Matmul::op_name) {
    set_matmul_geometry(*this, op);
  } else {
    set_conv2d_geometry(*this, problem.operation.as<Conv2d>());
  }
  if (op.bias) {
    bias_input = 2;
    bias_type = problem.inputs[2].dtype;
  }
  if (op.per_channel) scales_input = op.bias ? 3 : 2;
  if (op.weight_offsets) offsets_input = scales_input + 1;
  scale_group = as_size(op.group.value_or(0));
  rounding = op.rounding.value_or(rounding);
  clamp = op.clamp.value_or(std::array{-HUGE_VALF, HUGE_VALF});
  for (TensorInfo* factor : {&input, &weights}) {
    if (!is_quantized(factor->dtype)) factor->qinfo = {};
  }
  if (is_quantized(output.dtype)) code_clamp = {code_of_limit(clamp[0], output), code_of_limit(clamp[1], output)};
}

bool ProductTask::pads_with_a_code() const {
  return (y.padded() == y.in && x.padded() == x.in) || largest_distance(input) <= UINT8_MAX;
}

double ProductTask::largest_sum() const {
  if (!quantized()) return 0;
  return static_cast<double>(depth()) * static_cast<double>(largest_distance(input) * largest_distance(weights));
}

bool ProductTask::bias_fits(const ChannelStage& stage, double limit) const {
  return !quantized() || std::abs(static_cast<double>(stage.bias)) + largest_sum() <= limit;
}

void ProductTask::read_weights(const void* data, std::size_t set, std::size_t channel, std::int32_t* to) const {
  const std::size_t first = set * out_channels() * depth() + channel * (depth_major ? 1 : depth());
  const auto read = [&]<class Stored>(const Stored* stored) {
    gather(stored + first, depth_major ? out_channels() : 1, depth(), weights.qinfo.offset, to);
  };
  switch (weights.dtype) {
    case DataType::qasymm8: return read(static_cast<const std::uint8_t*>(data));
    case DataType::qasymm8_signed: return read(static_cast<const std::int8_t*>(data));
    case DataType::f16:
    case DataType::bf16: return read(static_cast<const std::uint16_t*>(data));
    case DataType::f32: return read(static_cast<const float*>(data));
    default: throw Unsupported(fmt::format("weights of {} cannot be packed", name_of(weights.dtype)));
  }
}

ChannelStage ProductTask::channel_stage(std::span<const void* const> data, std::size_t channel) const {
  ChannelStage stage;
  if (bias_input != 0) {
    const double bias = load_element(bias_type, data[bias_input], channel);
    stage.bias = quantized() ? static_cast<std::int32_t>(bias) : std::bit_cast<std::int32_t>(static_cast<float>(bias));
  }
  if (!is_quantized(output.dtype)) return stage;

  const float scale = scales_input != 0 ? static_cast<const float*>(data[scales_input])[channel] : weights.qinfo.scale;
  const double factor = double{input.qinfo.scale} * scale / output.qinfo.scale;
  stage.shift = 1;
  if (!(factor > 0)) return stage;
  // From 2^29 on every sum but 0 saturates, and below 2^-32 every sum gives 0.
  const fixed::Multiplier split = fixed::to_multiplier(std::min(factor, 0x1p29));
  if (split.exponent < -31) return stage;
  return {stage.bias, split.multiplier, -split.exponent};
}

std::int64_t largest_distance(const TensorInfo& tensor) {
  const CodeRange codes = code_range(tensor.dtype);
  const std::int64_t offset = tensor.qinfo.offset;
  return std::max(codes.highest - offset, offset - codes.lowest);
}

std::size_t int8_activation_block(const Problem& problem) {
  const Arithmetic& allowed = problem.allowed;
  if (allowed.operands != Arithmetic::Operands::int8 || allowed.int8_block % 32 != 0) return 0;
  // A scale for the row allows any quantizer. A stated block is kept to, since data can be exact under it alone.
  return std::clamp<std::size_t>(allowed.int8_block, 32, round_up(as_size(problem.inputs[0].shape.back()), 32));
}

bool has_constant_weights(const Problem& problem) {
  return std::find(problem.constants.begin() + 1, problem.constants.end(), nullptr) == problem.constants.end();
}

}  // namespace opsweep::ops
