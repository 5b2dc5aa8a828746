// What matmul and conv2d accept.
#include <algorithm>
#include <bit>

#include "core/arithmetic.h"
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

void fill_matmul_defaults(Matmul& op, const Inputs& inputs) {
  fill_stage_defaults(op, inputs);
  const DataType weights = inputs[1].dtype;
  default_if(weights == uint4, op.group, 32);
  // This comes before the check of the rows' length, which would blame the number of columns.
  require(op.transpose_weights || traits_of(weights).block_elements == 1,
          "weights of {} are stored as [N, K], and need transpose_weights", name_of(weights));
}

/// uint4 always comes with the input `weight_scales`, which `per_channel` stands for.
void imply_weight_scales(Params& params, const Inputs& inputs) {
  if (inputs.size() > 1 && inputs[1].dtype == uint4) params.set("per_channel", true);
}

void check_factor_types(const Inputs& inputs, DataType out_dtype, bool is_matmul) {
  const DataType type = inputs[0].dtype;
  const DataType weights = inputs[1].dtype;
  check_type(type, "input", {f32, f16, bf16, qasymm8, qasymm8_signed});
  if (is_quantized(type)) {
    check_type(weights, "weights", {qasymm8, qasymm8_signed});
    check_type(out_dtype, "out_dtype", {type, s32});
  } else if (is_matmul) {
    check_type(weights, "weights", {f32, f16, bf16, q8_0, q4_0, q5_0, mxfp4, q4_k, q5_k, q6_k, uint4, qasymm8_signed});
    check_same_or_f32(out_dtype, "out_dtype", type);
  } else {
    check_type(weights, "weights", {type});
  }
}

/// The inputs after the bias.
void check_weight_scales(const Matmul& op, const Inputs& inputs, std::int64_t columns, DataType out_dtype) {
  const DataType weights = inputs[1].dtype;
  const bool int8_on_floats = is_float(inputs[0].dtype) && weights == qasymm8_signed;
  require(op.per_channel || !int8_on_floats, "weights of qasymm8_signed need per_channel under an input of {}",
          name_of(inputs[0].dtype));
  require(!op.weight_offsets || weights == uint4, "weight_offsets needs weights of uint4, not {}", name_of(weights));
  if (!op.per_channel) return;
  require(is_quantized(out_dtype) || int8_on_floats || weights == uint4,
          "per_channel needs an 8-bit output, or in matmul int8 weights under floats; this is {} from weights of {}",
          name_of(out_dtype), name_of(weights));
  Shape shape{columns};
  if (op.group) shape.push_back(inputs[1].shape.back() / *op.group);
  const TensorInfo& scales = inputs[op.bias ? 3 : 2];
  check_type(scales.dtype, "weight_scales", {f32});
  check_shape(scales, "weight_scales", shape);
  if (!op.weight_offsets) return;
  check_type(inputs.back().dtype, "weight_offsets", {s32});
  check_shape(inputs.back(), "weight_offsets", shape);
}

/// All that follows the sum.
TensorInfo checked_output(const Matmul& op, const Inputs& inputs, const Shape& shape, DataType out_dtype) {
  const DataType type = inputs[0].dtype;
  if (op.bias) {
    is_float(type) ? check_same_or_f32(inputs[2].dtype, "bias", type) : check_type(inputs[2].dtype, "bias", {s32});
    check_shape(inputs[2], "bias", {shape.back()});
  }
  check_weight_scales(op, inputs, shape.back(), out_dtype);
  require(!op.clamp || out_dtype != s32, "an s32 output is the exact sum, and takes no clamp");
  check_clamp(op.clamp);
  return {shape, out_dtype, op.out_qinfo.value_or(Quantization{})};
}

/// The length of a stored row of weights whose type has blocks.
std::int64_t packed_row_length(const Matmul& op, const TensorInfo& weights, std::int64_t depth) {
  check_rank(weights, "weights", 2);
  if (!op.group) return depth;
  require(*op.group >= 16 && std::has_single_bit(static_cast<unsigned>(*op.group)),
          "group is {}; it must be a power of two from 16", *op.group);
  return static_cast<std::int64_t>(round_up(static_cast<std::size_t>(depth), static_cast<std::size_t>(*op.group)));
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
  check_factor_types(inputs, op.out_dtype.value_or(f32), true);
  if (traits_of(inputs[1].dtype).block_elements > 1) wanted.back() = packed_row_length(op, inputs[1], shape.back());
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
  check_factor_types(inputs, inputs[0].dtype, false);
  return checked_output(from_params<Matmul>(to_params(op)), inputs, shape, inputs[0].dtype);
}

/// A multiplication and an addition for each term.
Workload product_workload(const Problem& problem) {
  return {one_pass(problem).bytes, 2 * problem.output.elements() * ProductTask(problem).depth()};
}

}  // namespace

Definition matmul() {
  std::vector<InputSpec> inputs = product_inputs();
  inputs.push_back({.name = "weight_offsets", .enabled_by = "weight_offsets", .constant = true});
  Definition definition = define<Matmul>({.summary = "A batch of matrix products, with a bias and a clamp",
                                          .inputs = inputs,
                                          .fill_defaults = fill_matmul_defaults,
                                          .output = matmul_output,
                                          .workload = product_workload});
  definition.imply = imply_weight_scales;
  return definition;
}

Definition conv2d() {
  return define<Conv2d>({.summary = "A convolution of NHWC images, dense, grouped or depthwise",
                         .inputs = product_inputs(),
                         .fill_defaults = fill_stage_defaults,
                         .output = conv2d_output,
                         .workload = product_workload});
}

}  // namespace opsweep::ops
