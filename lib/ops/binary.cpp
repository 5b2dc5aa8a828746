#include "ops/binary.h"

#include "core/arithmetic.h"
#include "ops/clamp.h"

namespace opsweep::ops {
namespace {

Shape broadcast_operands(const Shape& input, const Shape& other) {
  Shape shape(std::max(input.size(), other.size()), 1);
  std::ranges::copy_backward(input, shape.end());
  const std::size_t skipped = shape.size() - other.size();
  for (std::size_t i = 0; i < other.size(); ++i) {
    std::int64_t& size = shape[skipped + i];
    if (size != other[i] && size != 1 && other[i] != 1) {
      throw InvalidArgument(
          fmt::format("shapes {} and {} do not broadcast: {} meets {} (they must be equal, or one be 1)",
                      to_string(input), to_string(other), size, other[i]));
    }
    size = std::max(size, other[i]);
  }
  return shape;
}

void fill_defaults(Binary& op, const Inputs& inputs) {
  default_if(is_quantized(inputs[0].dtype), op.out_qinfo, inputs[0].qinfo);
}

TensorInfo output(const Binary& op, const Inputs& inputs) {
  using enum DataType;
  const DataType type = inputs[0].dtype;
  check_type(type, "input", {f32, f16, bf16, qasymm8, qasymm8_signed});
  check_type(inputs[1].dtype, "other", {type});
  required(op.fn, "fn");
  check_clamp(op.clamp);
  const Shape shape = broadcast_operands(inputs[0].shape, inputs[1].shape);
  require(!op.in_place || shape == inputs[0].shape, "in_place needs an input of the output's shape {}, not {}",
          to_string(shape), to_string(inputs[0].shape));
  return {shape, type, op.out_qinfo.value_or(Quantization{})};
}

}  // namespace

Definition binary() {
  return define<Binary>({.summary = "add, sub, mul or div of two tensors, with broadcasting and a clamp",
                         .inputs = {{.name = "input"}, {.name = "other"}},
                         .fill_defaults = fill_defaults,
                         .output = output});
}

BinaryTask::BinaryTask(const Problem& problem) {
  const auto op = problem.operation.as<Binary>();
  const std::array<float, 2> bounds = stored_clamp(op.clamp, problem.output);
  if (op.fn == BinaryFunction::mul) form = BinaryForm::product;
  if (op.fn == BinaryFunction::div) form = BinaryForm::quotient;
  y_factor = op.fn == BinaryFunction::sub ? -1 : 1;
  low = bounds[0];
  high = bounds[1];
  if (is_float(problem.output.dtype)) return;

  const Quantization& x = problem.inputs[0].qinfo;
  const Quantization& y = problem.inputs[1].qinfo;
  const double step = problem.output.qinfo.scale;
  x_offset = x.offset;
  y_offset = y.offset;
  const double of_y = form == BinaryForm::product ? y.scale : 1.0 / y.scale;
  x_factor = finite_float(x.scale / step * (form == BinaryForm::sum ? 1 : of_y));
  y_factor *= finite_float(y.scale / step);
  offset = static_cast<float>(problem.output.qinfo.offset);
}

}  // namespace opsweep::ops
