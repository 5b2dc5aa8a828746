#include "ops/gather.h"

namespace opsweep::ops {
namespace {

TensorInfo output(const Gather& op, const Inputs& inputs) {
  using enum DataType;
  const TensorInfo& input = inputs[0];
  check_type(input.dtype, "input", {f32, f16, bf16, f8_e4m3, f8_e5m2, s32, q8_0, q4_0, q5_0, mxfp4, q4_k, q5_k, q6_k});
  check_type(inputs[1].dtype, "indices", {s32});
  const auto axis = static_cast<std::ptrdiff_t>(resolve_axis(op.axis, input.shape));
  const bool blocks = is_block_format(input.dtype);
  require(!blocks || (axis == 0 && input.shape.size() > 1), "of {}, only whole rows can be gathered, along axis 0",
          name_of(input.dtype));
  Shape shape = input.shape;
  shape.insert(shape.erase(shape.begin() + axis), inputs[1].shape.begin(), inputs[1].shape.end());
  return {shape, blocks ? f32 : input.dtype};
}

/// Only the slices that are picked are read.
Workload gather_workload(const Problem& problem) {
  const TensorInfo& result = problem.output;
  const std::size_t read =
      std::min(TensorInfo{result.shape, problem.inputs[0].dtype}.bytes(), problem.inputs[0].bytes());
  return {read + problem.inputs[1].bytes() + result.bytes(), result.elements()};
}

}  // namespace

Definition gather() {
  return define<Gather>({.summary = "The slices that indices pick, as in an embedding table",
                         .inputs = {{.name = "input"}, {.name = "indices"}},
                         .output = output,
                         .workload = gather_workload});
}

GatherTask::GatherTask(const Problem& problem) : picks(problem.inputs[1].elements()) {
  const Shape& shape = problem.inputs[0].shape;
  input = lines_along(shape, resolve_axis(problem.operation.as<Gather>().axis, shape));
}

}  // namespace opsweep::ops
