// Launches cl_kernels/requantize.cl.
#include "ops/requantize.h"

#include <cstddef>
#include <cstdint>

#include "opencl/element_types.h"
#include "opencl/elementwise.h"

namespace opsweep::opencl {

namespace {

/// `RequantizeTask` in requantize.cl.
struct RequantizeArgument {
  std::int32_t has_bias, per_channel, single_rounding;
  std::int32_t multiplier, shift, offset;
  CodeRange clamp;
};

}  // namespace

Choices requantize(const Problem& problem, const Limits& limits) {
  require_type(problem.output.dtype, {DataType::qasymm8, DataType::qasymm8_signed, DataType::qsymm16});
  const ops::RequantizeTask task(problem);
  const Requantize& op = task.op;
  const RequantizeArgument argument{.has_bias = op.bias ? 1 : 0,
                                    .per_channel = op.per_channel ? 1 : 0,
                                    .single_rounding = op.rounding == Rounding::single_rounding ? 1 : 0,
                                    .multiplier = task.multiplier,
                                    .shift = task.shift,
                                    .offset = op.offset,
                                    .clamp = task.codes};
  // The kernel does not read an input that is absent, so input 0 stands in for it.
  const auto optional = [](bool given, std::size_t index) { return input(given ? index : 0); };
  return elementwise(problem, limits,
                     {"requantize.cl",
                      "requantize",
                      Defines().set("TYPE", problem.output.dtype).struct_size("RequantizeTask", sizeof(argument)),
                      sizeof(std::int32_t),
                      {argument, optional(op.bias, 1), optional(op.per_channel, task.multipliers_input),
                       optional(op.per_channel, task.multipliers_input + 1)},
                      {{problem.inputs.back().shape, problem.output.shape}}});
}

}  // namespace opsweep::opencl
