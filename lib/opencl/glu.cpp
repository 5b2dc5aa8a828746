// Launches cl_kernels/glu.cl.
#include "opencl/elementwise.h"
#include "ops/activation.h"

namespace opsweep::opencl {

Choices glu(const Problem& problem, const Limits& limits) {
  const DataType type = problem.output.dtype;
  require_float(type);
  return elementwise(
      problem, limits,
      {"glu.cl", "glu", Defines().set("TYPE", type), size_of(type), {input(1), ops::ActivationTask(problem).form}});
}

}  // namespace opsweep::opencl
