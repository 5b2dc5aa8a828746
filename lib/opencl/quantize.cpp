#include "ops/quantize.h"

#include "opencl/elementwise.h"

namespace opsweep::opencl {

Choices quantize(const Problem& problem, const Limits& limits) {
  ops::ConversionTask task(problem);
  if (task.table) return lookup(problem, limits, *task.table);
  const DataType from = problem.inputs[0].dtype;
  const DataType to = problem.output.dtype;
  const Defines types = Defines().set("FROM", from).set("TO", to);
  if (task.per_channel) {
    return elementwise(
        problem, limits,
        {"quantize.cl", "per_channel", types, sizeof(float), {task.from, input(1), input(2)}, {task.channels}});
  }
  if (task.factor) {
    task.from.scale = *task.factor;
    task.to.scale = 1;
  }
  return elementwise(problem, limits,
                     {"quantize.cl", "per_tensor", types, std::max(size_of(from), size_of(to)), {task.from, task.to}});
}

Choices dequantize(const Problem& problem, const Limits& limits) { return quantize(problem, limits); }

}  // namespace opsweep::opencl
