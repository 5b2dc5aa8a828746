// What matmul and conv2d accept.
#include <algorithm>

#include "ops/clamp.h"
#include "ops/product.h"

namespace opsweep::ops {
namespace {

using enum DataType;

std::vector<InputSpec> product_inputs() {
  return {{.name = "input"},
          {.name = "weights", .constant = true},
          {.name = "bias", .enabled_by = "bias", .constant = true},
          {.name = "weight_scales", .enabled_by = "per_channel", .constant = true}};
}

template <class Op>
void fill_stage_defaults(Op& op, const Inputs& inputs) {
  DataType out_dtype = inputs[0].dtype;
  if constexpr (std::is_same_v<Op, Matmul>) op.out_dtype = out_dtype = op.out_dtype.value_or(out_dtype);
  default_if(is_quantized(out_dtype), op.rounding, Rounding::double_rounding);
  default_if(is_quantized(out_dtype), op.out_qinfo, inputs[0].qinfo);
}

/// The types, and all that follows the sum.
template <class Op>
TensorInfo checked_output(const Op& op, const Inputs& inputs, const Shape& shape, DataType out_dtype) {
  check_type(inputs[0].dtype, "input", {f32, qasymm8, qasymm8_signed});
  const bool quantized = is_quantized(inputs[0].dtype);
  if (quantized) {
    check_type(inputs[1].dtype, "weights", {qasymm8, qasymm8_signed});
    check_type(out_dtype, "out_dtype", {inputs[0].dtype, s32});
  } else {
    check_type(inputs[1].dtype, "weights", {f32});
    check_type(out_dtype, "out_dtype", {f32});
  }
  if (op.bias) {
    check_type(inputs[2].dtype, "bias", {quantized ? s32 : f32});
    check_shape(inputs[2], "bias", {shape.back()});
  }
  if (op.per_channel) {
    require(is_quantized(out_dtype), "per_channel needs an 8-bit output, not {}", name_of(out_dtype));
    check_type(inputs.back().dtype, "weight_scales", {f32});
    check_shape(inputs.back(), "weight_scales", {shape.back()});
  }
  require(!op.clamp || out_dtype != s32, "an s32 output is the exact sum, and takes no clamp");
  check_clamp(op.clamp);
  return {shape, out_dtype, op.out_qinfo.value_or(Quantization{})};
}

TensorInfo matmul_output(const Matmul& op, const Inputs& inputs) {
  Shape shape = inputs[0].shape;
  const Shape& stored = inputs[1].shape;
  require(shape.size() >= 2, "input has shape {}, but needs at least 2 dimensions", to_string(shape));
  require(stored.size() >= 2, "weights has shape {}, but needs at least 2 dimensions", to_string(stored));
  const std::int64_t columns = stored[stored.size() - (op.transpose_weights ? 2 : 1)];

  Shape wanted(stored.begin(), stored.end() - 2);
  const bool shared = stored.size() <= shape.size() && span_of(wanted, 0, wanted.size()) == 1;
  if (!shared) wanted.assign(shape.begin(), shape.end() - 2);
  wanted.push_back(op.transpose_weights ? columns : shape.back());
  wanted.push_back(op.transpose_weights ? shape.back() : columns);
  check_shape(inputs[1], "weights", wanted);
  shape.back() = columns;
  return checked_output(op, inputs, shape, op.out_dtype.value_or(f32));
}

std::int64_t windows_along(const Conv2d& op, const Inputs& inputs, std::size_t side) {
  constexpr std::int64_t longest = 1 << 30;
  const char* name = side == 0 ? "height" : "width";
  const std::int64_t padded = inputs[0].shape[side + 1] + op.padding.at(2 * side) + op.padding.at(2 * side + 1);
  require(padded <= longest, "the padded {} is {}; the limit is 2^30", name, padded);
  const std::int64_t reach = (std::min(inputs[1].shape[side + 1], 2 * longest) - 1) * op.dilation.at(side) + 1;
  require(reach <= padded, "the kernel spans a {} of {}, but the padded input has only {}", name, reach, padded);
  return (padded - reach) / op.stride.at(side) + 1;
}

TensorInfo conv2d_output(const Conv2d& op, const Inputs& inputs) {
  check_rank(inputs[0], "input", 4);
  check_rank(inputs[1], "weights", 4);
  require(std::ranges::min(op.stride) >= 1, "stride is {}:{}; each must be at least 1", op.stride[0], op.stride[1]);
  require(std::ranges::min(op.dilation) >= 1, "dilation is {}:{}; each must be at least 1", op.dilation[0],
          op.dilation[1]);
  require(std::ranges::min(op.padding) >= 0, "padding has {}; none may be negative", std::ranges::min(op.padding));
  const Shape& image = inputs[0].shape;
  const Shape& kernel = inputs[1].shape;
  require(op.groups >= 1 && image[3] % op.groups == 0 && kernel[0] % op.groups == 0,
          "groups is {}; it must be positive, and divide the {} input and {} output channels", op.groups, image[3],
          kernel[0]);
  check_shape(inputs[1], "weights", {kernel[0], kernel[1], kernel[2], image[3] / op.groups});
  const Shape shape{image[0], windows_along(op, inputs, 0), windows_along(op, inputs, 1), kernel[0]};
  return checked_output(op, inputs, shape, inputs[0].dtype);
}

/// A multiplication and an addition for each term.
Workload product_workload(const Problem& problem) {
  return {one_pass(problem).bytes, 2 * problem.output.elements() * ProductTask(problem).depth()};
}

}  // namespace

Definition matmul() {
  return define<Matmul>({.summary = "A batch of matrix products, with a bias and a clamp",
                         .inputs = product_inputs(),
                         .fill_defaults = fill_stage_defaults,
                         .output = matmul_output,
                         .workload = product_workload});
}

Definition conv2d() {
  return define<Conv2d>({.summary = "A convolution of NHWC images, dense, grouped or depthwise",
                         .inputs = product_inputs(),
                         .fill_defaults = fill_stage_defaults,
                         .output = conv2d_output,
                         .workload = product_workload});
}

}  // namespace opsweep::ops
