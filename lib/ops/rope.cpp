#include "ops/rope.h"

#include <numbers>

#include "ops/positive.h"

namespace opsweep::ops {
namespace {

void fill_defaults(Rope& op, const Inputs& /*inputs*/) { default_if(!op.tables, op.base, 10000.0F); }

TensorInfo output(const Rope& op, const Inputs& inputs) {
  const TensorInfo& input = inputs[0];
  check_float(input.dtype, "input");
  check_rank(input, "input", 4);
  check_type(inputs[1].dtype, "positions", {DataType::s32});
  check_shape(inputs[1], "positions", {input.shape[0], input.shape[2]});
  const std::int64_t turned = op.rotary_dim == 0 ? input.shape[3] : op.rotary_dim;
  require(turned > 0 && turned <= input.shape[3] && turned % 2 == 0,
          "rotary_dim is {}; it must be even, and from 2 to the head's {} elements", turned, input.shape[3]);
  if (op.base) check_positive(*op.base, "base");
  for (std::size_t i = 2; i < inputs.size(); ++i) {
    const char* name = i == 2 ? "cos" : "sin";
    check_type(inputs[i].dtype, name, {DataType::f32});
    check_rank(inputs[i], name, 2);
    check_shape(inputs[i], name, {inputs[2].shape[0], turned / 2});
  }
  return input;
}

/// Of the tables, only the tokens' rows are read.
Workload rope_workload(const Problem& problem) {
  const RopeTask task(problem);
  const std::size_t rows = std::min(task.table_rows, task.batches * task.tokens);
  return {2 * problem.output.bytes() + problem.inputs[1].bytes() + 2 * rows * task.pairs * sizeof(float),
          6 * task.batches * task.heads * task.tokens * task.pairs};
}

}  // namespace

Definition rope() {
  return define<Rope>({.summary = "Turns pairs of each head's elements by angles that grow with the position",
                       .inputs = {{.name = "input"},
                                  {.name = "positions"},
                                  {.name = "cos", .enabled_by = "tables", .constant = true},
                                  {.name = "sin", .enabled_by = "tables", .constant = true}},
                       .fill_defaults = fill_defaults,
                       .output = output,
                       .workload = rope_workload});
}

RopeTask::RopeTask(const Problem& problem) {
  const auto op = problem.operation.as<Rope>();
  const auto size = [&](std::size_t d) { return static_cast<std::size_t>(problem.output.shape[d]); };
  batches = size(0);
  heads = size(1);
  tokens = size(2);
  depth = size(3);
  pairs = (op.rotary_dim == 0 ? depth : static_cast<std::size_t>(op.rotary_dim)) / 2;
  interleaved = op.interleaved;
  if (op.tables) table_rows = static_cast<std::size_t>(problem.inputs[2].shape[0]);
  for (std::size_t m = 0; op.base && m < pairs; ++m) {
    const double radians = std::pow(double{*op.base}, -static_cast<double>(m) / static_cast<double>(pairs));
    turns.push_back(static_cast<std::uint64_t>(std::fmod(radians / (2 * std::numbers::pi), 1) * 0x1p64));
  }
}

}  // namespace opsweep::ops
