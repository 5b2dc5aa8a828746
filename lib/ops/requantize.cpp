#include "ops/requantize.h"

#include <algorithm>

namespace opsweep::ops {
namespace {

void fill_defaults(Requantize& op, const Inputs& /*inputs*/) {
  if (op.per_channel) op.multiplier = op.shift = std::nullopt;
  if (!op.out_dtype) return;
  // A lone bound beyond the type's other end is valid, so the default gives way to it.
  const CodeRange codes = code_range(*op.out_dtype);
  default_if(true, op.min, std::min(codes.lowest, op.max.value_or(codes.lowest)));
  default_if(true, op.max, std::max(codes.highest, op.min.value_or(codes.highest)));
}

TensorInfo output(const Requantize& op, const Inputs& inputs) {
  using enum DataType;
  const Shape& shape = inputs[0].shape;
  const std::vector<InputSpec> specs = inputs_of(op);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    check_type(inputs[i].dtype, specs[i].name, {s32});
    if (i > 0) check_shape(inputs[i], specs[i].name, {shape[resolve_axis(-1, shape)]});
  }
  const DataType type = required(op.out_dtype, "out_dtype");
  check_type(type, "out_dtype", {qasymm8, qasymm8_signed, qsymm16});
  if (!op.per_channel) {
    const int multiplier = required(op.multiplier, "multiplier");
    const int shift = required(op.shift, "shift");
    require(multiplier >= 0, "multiplier is {} (use 0 to {})", multiplier, INT32_MAX);
    require(shift >= lowest_shift && shift <= highest_shift, "shift is {} (use {} to {})", shift, lowest_shift,
            highest_shift);
  }
  require(op.min <= op.max, "min {} is above max {}", op.min.value_or(0), op.max.value_or(0));
  return {shape, type, {1, op.offset}};
}

}  // namespace

Definition requantize() {
  return define<Requantize>({.summary = "int32 sums to codes, by a fixed-point multiplier and a shift",
                             .inputs = {{.name = "input"},
                                        {.name = "bias", .enabled_by = "bias", .constant = true},
                                        {.name = "multipliers", .enabled_by = "per_channel", .constant = true},
                                        {.name = "shifts", .enabled_by = "per_channel", .constant = true}},
                             .fill_defaults = fill_defaults,
                             .output = output});
}

RequantizeTask::RequantizeTask(const Problem& problem)
    : op(problem.operation.as<Requantize>()),
      multiplier(op.multiplier.value_or(0)),
      shift(op.shift.value_or(0)),
      multipliers_input(op.bias ? 2 : 1) {
  const auto [lowest, highest] = code_range(problem.output.dtype);
  codes = {std::clamp(op.min.value_or(lowest), lowest, highest), std::clamp(op.max.value_or(highest), lowest, highest)};
}

}  // namespace opsweep::ops
