#include "ops/binary.h"

#include "opencl/elementwise.h"

namespace opsweep::opencl {

Choices binary(const Problem& problem, const Limits& limits) {
  const TensorInfo& result = problem.output;
  return elementwise(problem, limits,
                     {"binary.cl",
                      "binary",
                      Defines().set("TYPE", result.dtype),
                      size_of(result.dtype),
                      {ops::BinaryTask(problem), input(1)},
                      {{problem.inputs[0].shape, result.shape}, {problem.inputs[1].shape, result.shape}}});
}

}  // namespace opsweep::opencl
