// Launches cl_kernels/activation.cl, or a table lookup for 8-bit codes.
#include "ops/activation.h"

#include "opencl/element_types.h"
#include "opencl/elementwise.h"

namespace opsweep::opencl {

Choices activation(const Problem& problem, const Limits& limits) {
  using enum DataType;
  const TensorInfo& x = problem.inputs[0];
  require_type(x.dtype, {f32, f16, bf16, qasymm8, qasymm8_signed, qsymm16});
  const ops::ActivationTask task(problem);
  if (is_byte_code(x.dtype)) return lookup(problem, limits, task.table(problem));
  return elementwise(problem, limits,
                     {"activation.cl",
                      "activation",
                      Defines().set("TYPE", x.dtype),
                      size_of(x.dtype),
                      {task.form, task.a, task.b, task.rate, x.qinfo.scale, task.to_steps}});
}

}  // namespace opsweep::opencl
