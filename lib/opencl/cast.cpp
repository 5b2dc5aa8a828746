// Launches cl_kernels/cast.cl.
#include "ops/cast.h"

#include "opencl/elementwise.h"

namespace opsweep::opencl {

Choices cast(const Problem& problem, const Limits& limits) {
  using enum DataType;
  const DataType from = problem.inputs[0].dtype;
  const DataType to = problem.output.dtype;
  for (const DataType type : {from, to}) require_type(type, {f32, f16, bf16, f8_e4m3, f8_e5m2});
  return elementwise(problem, limits,
                     {"cast.cl",
                      "cast",
                      Defines().set("TYPE", from).set("OUT_TYPE", to),
                      std::max(size_of(from), size_of(to)),
                      {ops::saturation_limit(problem)}});
}

}  // namespace opsweep::opencl
