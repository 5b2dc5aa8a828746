#include "ops/activation.h"

#include "opencl/elementwise.h"

namespace opsweep::opencl {

Choices activation(const Problem& problem, const Limits& limits) {
  const ops::ActivationTask task(problem);
  const TensorInfo& x = problem.inputs[0];
  if (size_of(x.dtype) == 1) return lookup(problem, limits, task.table(problem));
  return elementwise(problem, limits,
                     {"activation.cl",
                      "activation",
                      Defines().set("TYPE", x.dtype),
                      size_of(x.dtype),
                      {task.form, task.a, task.b, task.rate, x.qinfo.scale, task.to_steps}});
}

}  // namespace opsweep::opencl
