#include "ops/quantize.h"

#include <cfloat>

namespace opsweep::ops {
namespace {

std::vector<InputSpec> conversion_inputs() {
  return {{.name = "input"},
          {.name = "scales", .enabled_by = "per_channel"},
          {.name = "offsets", .enabled_by = "per_channel"}};
}

void check_scales_and_offsets(const std::optional<int>& axis, const Inputs& inputs) {
  if (!axis) return;
  const Shape channels{inputs[0].shape[resolve_axis(*axis, inputs[0].shape)]};
  check_type(inputs[1].dtype, "scales", {DataType::f32});
  check_shape(inputs[1], "scales", channels);
  check_type(inputs[2].dtype, "offsets", {DataType::s32});
  check_shape(inputs[2], "offsets", channels);
}

void fill_defaults(Quantize& op, const Inputs& inputs) {
  default_if(op.per_channel, op.axis, -1);
  if (op.per_channel || is_quantized(inputs[0].dtype)) default_if(!op.per_channel, op.out_qinfo, inputs[0].qinfo);
}

void fill_defaults(Dequantize& op, const Inputs& /*inputs*/) { default_if(op.per_channel, op.axis, -1); }

TensorInfo output(const Quantize& op, const Inputs& inputs) {
  using enum DataType;
  check_type(inputs[0].dtype, "input", {f32, f16, bf16, qasymm8, qasymm8_signed});
  const DataType type = required(op.out_dtype, "out_dtype");
  check_type(type, "out_dtype", {qasymm8, qasymm8_signed, qasymm16, qsymm16});
  check_scales_and_offsets(op.axis, inputs);
  return {inputs[0].shape, type, op.per_channel ? Quantization{} : required(op.out_qinfo, "out_qinfo")};
}

TensorInfo output(const Dequantize& op, const Inputs& inputs) {
  using enum DataType;
  check_type(inputs[0].dtype, "input", {qasymm8, qasymm8_signed, qasymm16, qsymm16});
  check_type(op.out_dtype, "out_dtype", {f32, f16, bf16});
  check_scales_and_offsets(op.axis, inputs);
  return {inputs[0].shape, op.out_dtype};
}

}  // namespace

Definition quantize() {
  return define<Quantize>({.summary = "Real values to codes: saturate(round(x / scale) + offset)",
                           .inputs = conversion_inputs(),
                           .fill_defaults = fill_defaults,
                           .output = output});
}

Definition dequantize() {
  return define<Dequantize>({.summary = "Codes to real values: (code - offset) * scale",
                             .inputs = conversion_inputs(),
                             .fill_defaults = fill_defaults,
                             .output = output});
}

ConversionTask::ConversionTask(const Problem& problem) : channels({}, problem.output.shape) {
  const auto op = problem.operation.as<Dequantize>();  // Quantize has these fields too.
  const TensorInfo& input = problem.inputs[0];
  const TensorInfo& result = problem.output;
  if (is_quantized(input.dtype)) from = input.qinfo;
  if (is_quantized(result.dtype)) to = result.qinfo;
  per_channel = op.per_channel;
  if (op.axis) {
    channels = Broadcast::along(input.shape, resolve_axis(*op.axis, input.shape));
    return;
  }
  const double ratio = double{from.scale} / to.scale;
  if (ratio >= FLT_MIN && ratio <= FLT_MAX) factor = static_cast<float>(ratio);
  if (size_of(input.dtype) == 1 && size_of(result.dtype) == 1) table = tabulate(input, result, std::identity{});
}

}  // namespace opsweep::ops
