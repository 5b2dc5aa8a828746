// Launches cl_kernels/binary.cl.
#include "ops/binary.h"

#include "opencl/element_types.h"
#include "opencl/elementwise.h"

namespace opsweep::opencl {

Choices binary(const Problem& problem, const Limits& limits) {
  using enum DataType;
  const TensorInfo& result = problem.output;
  require_type(result.dtype, {f32, f16, bf16, qasymm8, qasymm8_signed});
  const ops::BinaryTask task(problem);
  // Only NVIDIA has code for a clamp that spans all 256 codes, so other devices are spared the second program.
  const bool clamps = !is_byte_code(result.dtype) || task.high - task.low < 255 || limits.nvidia_version == 0;
  return elementwise(
      problem, limits,
      {"binary.cl",
       "binary",
       Defines().set("TYPE", result.dtype).set("CLAMPS", clamps ? 1 : 0).struct_size("BinaryTask", sizeof(task)),
       size_of(result.dtype),
       {task, input(1)},
       {{problem.inputs[0].shape, result.shape}, {problem.inputs[1].shape, result.shape}}});
}

}  // namespace opsweep::opencl
