#include "ops/binary.h"

#include "opencl/elementwise.h"

namespace opsweep::opencl {

Choices binary(const Problem& problem, const Limits& limits) {
  const TensorInfo& result = problem.output;
  const ops::BinaryTask task(problem);
  const bool clamps = is_float(result.dtype) || task.high - task.low < 255 || limits.nvidia_version == 0;
  return elementwise(problem, limits,
                     {"binary.cl",
                      "binary",
                      Defines().set("TYPE", result.dtype).set("CLAMPS", clamps ? 1 : 0),
                      size_of(result.dtype),
                      {task, input(1)},
                      {{problem.inputs[0].shape, result.shape}, {problem.inputs[1].shape, result.shape}}});
}

}  // namespace opsweep::opencl
