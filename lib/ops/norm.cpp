#include "ops/norm.h"

#include <cmath>

namespace opsweep::ops {
namespace {

template <class Op>
TensorInfo normalized(const Op& op, const Inputs& inputs) {
  const TensorInfo& input = inputs[0];
  check_float(input.dtype, "input");
  const auto axis = static_cast<std::ptrdiff_t>(resolve_axis(op.axis, input.shape));
  require(std::isfinite(op.epsilon) && op.epsilon >= 0, "epsilon is {}; it must be finite and at least 0", op.epsilon);
  for (std::size_t i = 1; i < inputs.size(); ++i) {
    const char* name = i == 1 && op.weighted ? "weights" : "bias";
    check_same_or_f32(inputs[i].dtype, name, input.dtype);
    check_shape(inputs[i], name, {input.shape.begin() + axis, input.shape.end()});
  }
  return input;
}

}  // namespace

Definition rms_norm() {
  return define<RmsNorm>(
      {.summary = "w x / sqrt(mean x^2 + epsilon) along a line",
       .inputs = {{.name = "input"}, {.name = "weights", .enabled_by = "weighted", .constant = true}},
       .output = normalized});
}

Definition layer_norm() {
  return define<LayerNorm>({.summary = "w (x - mean) / sqrt(variance + epsilon) + bias along a line",
                            .inputs = {{.name = "input"},
                                       {.name = "weights", .enabled_by = "weighted", .constant = true},
                                       {.name = "bias", .enabled_by = "bias", .constant = true}},
                            .output = normalized});
}

NormTask::NormTask(const Problem& problem) : centred(problem.operation.name == LayerNorm::op_name) {
  const auto op = problem.operation.as<LayerNorm>();  // RmsNorm has a subset of its fields.
  const Shape& shape = problem.output.shape;
  lines = span_of(shape, 0, resolve_axis(op.axis, shape));
  length = problem.output.elements() / lines;
  epsilon = op.epsilon;
  if (op.weighted) weights_input = 1;
  if (op.bias) bias_input = weights_input + 1;
}

}  // namespace opsweep::ops
