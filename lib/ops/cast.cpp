#include "ops/cast.h"

namespace opsweep::ops {
namespace {

void fill_defaults(Cast& op, const Inputs& /*inputs*/) {
  default_if(op.out_dtype && size_of(*op.out_dtype) == 1, op.saturate, true);
}

TensorInfo output(const Cast& op, const Inputs& inputs) {
  using enum DataType;
  const std::initializer_list<DataType> floats{f32, f16, bf16, f8_e4m3, f8_e5m2};
  check_type(inputs[0].dtype, "input", floats);
  const DataType type = required(op.out_dtype, "out_dtype");
  check_type(type, "out_dtype", floats);
  return {inputs[0].shape, type};
}

}  // namespace

Definition cast() {
  return define<Cast>({.summary = "From one float type to another, to nearest with ties to even",
                       .fill_defaults = fill_defaults,
                       .output = output});
}

float saturation_limit(const Problem& problem) {
  const bool saturates = problem.operation.as<Cast>().saturate.value_or(false);
  return saturates ? static_cast<float>(traits_of(problem.output.dtype).highest) : HUGE_VALF;
}

}  // namespace opsweep::ops
