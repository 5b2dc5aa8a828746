#include "ops/pool2d.h"

#include "core/arithmetic.h"
#include "ops/clamp.h"

namespace opsweep::ops {
namespace {

/// Axis 0 is the height, and 1 the width.
PoolAxis pool_axis(const Pool2d& op, const Shape& shape, std::size_t axis) {
  const std::string_view name = axis == 0 ? "height" : "width";
  const std::int64_t window = required(op.window, "window").at(axis);
  const std::int64_t stride = op.stride.at(axis);
  const std::int64_t before = op.padding.at(2 * axis);
  const std::int64_t after = op.padding.at(2 * axis + 1);
  const std::int64_t padded = before + shape[axis + 1] + after;
  require(window >= 1, "the window's {} is {}; it must be at least 1", name, window);
  require(stride >= 1, "the stride of the {} is {}; it must be at least 1", name, stride);
  require(std::min(before, after) >= 0 && std::max(before, after) < window,
          "the padding of the {} is {}:{}, but a window of {} must meet the image (use 0 to {})", name, before, after,
          window, window - 1);
  require(window <= padded, "the window's {} is {}, but the padded image's is only {}", name, window, padded);
  const auto size = [](std::int64_t value) { return static_cast<std::size_t>(value); };
  return {size(shape[axis + 1]), size((padded - window) / stride + 1), size(window), size(stride), size(before)};
}

void fill_defaults(Pool2d& op, const Inputs& inputs) {
  default_if(is_quantized(inputs[0].dtype), op.out_qinfo, inputs[0].qinfo);
  default_if(op.fn == PoolFunction::average, op.count_padding, false);
}

TensorInfo output(const Pool2d& op, const Inputs& inputs) {
  using enum DataType;
  // A sum of this many codes fits int32.
  constexpr std::size_t largest_window = 1U << 23U;
  const TensorInfo& input = inputs[0];
  check_type(input.dtype, "input", {f32, f16, bf16, qasymm8, qasymm8_signed});
  check_rank(input, "input", 4);
  required(op.fn, "fn");
  check_clamp(op.clamp);
  const PoolAxis height = pool_axis(op, input.shape, 0);
  const PoolAxis width = pool_axis(op, input.shape, 1);
  require(height.window * width.window <= largest_window, "the window is {}:{}; the limit is 2^23 elements",
          height.window, width.window);
  return {{input.shape[0], static_cast<std::int64_t>(height.outputs), static_cast<std::int64_t>(width.outputs),
           input.shape[3]},
          input.dtype,
          op.out_qinfo.value_or(Quantization{})};
}

/// With a stride beyond the window, some pixels are never read.
Workload pool_workload(const Problem& problem) {
  const PoolTask task(problem);
  const auto covered = [](const PoolAxis& axis) {
    const std::size_t gaps = (axis.outputs - 1) * (axis.stride - std::min(axis.stride, axis.window));
    return axis.end(axis.outputs - 1) - gaps;
  };
  const std::size_t read = task.images * covered(task.height) * covered(task.width) * task.channels;
  return {read * size_of(problem.output.dtype) + problem.output.bytes(),
          problem.output.elements() * task.height.window * task.width.window};
}

PoolScaling pool_scaling(const Pool2d& op, const TensorInfo& input, const TensorInfo& output) {
  const auto [low, high] = stored_clamp(op.clamp, output);
  if (is_float(input.dtype)) return {.low = low, .high = high};
  const CodeRange codes = code_range(input.dtype);
  const std::int32_t zero = nearest_code(0, input);
  const double factor = double{input.qinfo.scale} / output.qinfo.scale;
  const bool keeps_codes =
      input.qinfo == output.qinfo && high - low == static_cast<float>(codes.highest - codes.lowest);
  return {zero, finite_float(factor), finite_float((zero - input.qinfo.offset) * factor + output.qinfo.offset), low,
          high, keeps_codes ? 1U : 0U};
}

}  // namespace

Definition pool2d() {
  return define<Pool2d>({.summary = "The maximum or the average of each window of NHWC images",
                         .fill_defaults = fill_defaults,
                         .output = output,
                         .workload = pool_workload});
}

PoolTask::PoolTask(const Problem& problem) {
  const auto op = problem.operation.as<Pool2d>();
  const Shape& shape = problem.inputs[0].shape;
  averages = op.fn == PoolFunction::average;
  images = static_cast<std::size_t>(shape[0]);
  height = pool_axis(op, shape, 0);
  width = pool_axis(op, shape, 1);
  channels = static_cast<std::size_t>(shape[3]);
  scaling = pool_scaling(op, problem.inputs[0], problem.output);
  if (!op.count_padding.value_or(false)) return;
  scaling.divisor = static_cast<float>(height.window * width.window);
  scaling.out_offset = static_cast<float>(problem.output.qinfo.offset);
}

}  // namespace opsweep::ops
