#include "ops/requantize.h"

#include "opencl/elementwise.h"

namespace opsweep::opencl {

Choices requantize(const Problem& problem, const Limits& limits) {
  const ops::RequantizeTask task(problem);
  const Requantize& op = task.op;
  // The kernel's Stage.
  const std::array<std::int32_t, 8> stage{
      op.bias,           op.per_channel,    op.rounding == Rounding::single_rounding,
      task.multiplier,   task.shift,        op.offset,
      task.codes.lowest, task.codes.highest};
  // The first input fills the places of those that are absent.
  const auto optional = [](bool given, std::size_t index) { return input(given ? index : 0); };
  return elementwise(problem, limits,
                     {"requantize.cl",
                      "requantize",
                      Defines().set("TYPE", problem.output.dtype),
                      sizeof(std::int32_t),
                      {stage, optional(op.bias, 1), optional(op.per_channel, task.multipliers_input),
                       optional(op.per_channel, task.multipliers_input + 1)},
                      {{problem.inputs.back().shape, problem.output.shape}}});
}

}  // namespace opsweep::opencl
