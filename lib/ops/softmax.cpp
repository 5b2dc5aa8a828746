#include "ops/softmax.h"

#include <algorithm>

#include "core/fixed_point.h"
#include "ops/positive.h"

namespace opsweep::ops {
namespace {

/// The first is the default.
std::vector<Quantization> valid_out_qinfos(const Softmax& /*op*/, DataType type) {
  return {{1.0F / 256, code_range(type).lowest}};
}

std::vector<Quantization> valid_out_qinfos(const LogSoftmax& /*op*/, DataType type) {
  if (type == DataType::qasymm8) return {{1.0F / 16, 255}, {1.0F / 256, 0}};
  return {{1.0F / 16, 127}};
}

template <class Op>
void fill_defaults(Op& op, const Inputs& inputs) {
  const DataType type = inputs[0].dtype;
  default_if(is_quantized(type), op.out_qinfo, valid_out_qinfos(op, type).front());
  if constexpr (std::is_same_v<Op, Softmax>) default_if(is_quantized(type), op.math, SoftmaxMath::real);
}

template <class Op>
TensorInfo output(const Op& op, const Inputs& inputs) {
  using enum DataType;
  const TensorInfo& input = inputs[0];
  check_type(input.dtype, "input", {f32, f16, bf16, qasymm8, qasymm8_signed});
  resolve_axis(op.axis, input.shape);
  check_positive(op.beta, "beta");
  if (op.out_qinfo) check_qinfo(*op.out_qinfo, "out_qinfo", valid_out_qinfos(op, input.dtype));
  return {input.shape, input.dtype, op.out_qinfo.value_or(Quantization{})};
}

}  // namespace

Definition softmax() {
  return define<Softmax>({.summary = "exp z / sum exp z along a line, with z = beta (x - max x)",
                          .fill_defaults = fill_defaults,
                          .output = output});
}

Definition log_softmax() {
  return define<LogSoftmax>({.summary = "z - ln sum exp z along a line, with z = beta (x - max x)",
                             .fill_defaults = fill_defaults,
                             .output = output});
}

SoftmaxTask::SoftmaxTask(const Problem& problem) {
  const auto op = problem.operation.as<Softmax>();  // LogSoftmax has a subset of its fields.
  const TensorInfo& input = problem.inputs[0];
  lines = lines_along(input.shape, resolve_axis(op.axis, input.shape));
  if (op.flatten) lines = {lines.outer, lines.length * lines.inner, 1};
  if (problem.operation.name == LogSoftmax::op_name) form = SoftmaxForm::logarithm;
  if (op.math == SoftmaxMath::fixed_point) form = SoftmaxForm::fixed_point;
  gain = double{op.beta} * (is_quantized(input.dtype) ? input.qinfo.scale : 1.0F);
}

std::vector<std::int32_t> SoftmaxTask::exp_table() const {
  const fixed::Multiplier scale = fixed::to_multiplier(std::clamp(gain * 0x1p26, 1.0, double{INT32_MAX}));
  const std::int64_t reach = std::min<std::int64_t>((std::int64_t{31} << 26) >> scale.exponent, 255);
  std::vector<std::int32_t> table(257, 0);
  for (std::int64_t distance = 0; distance <= reach; ++distance) {
    const auto scaled = static_cast<std::int32_t>(-(distance << scale.exponent));
    table[static_cast<std::size_t>(distance)] = fixed::exp_of_negative(fixed::high_multiply(scaled, scale.multiplier));
  }
  return table;
}

}  // namespace opsweep::ops
