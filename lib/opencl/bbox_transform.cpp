// Launches cl_kernels/bbox_transform.cl.
#include "ops/bbox_transform.h"

#include <cstddef>

#include "core/arithmetic.h"
#include "opencl/divisor.h"
#include "opencl/element_types.h"
#include "opencl/plan.h"

namespace opsweep::opencl {

Choices bbox_transform(const Problem& problem, const Limits& limits) {
  require_type(problem.output.dtype, {DataType::f32, DataType::f16, DataType::bf16, DataType::qasymm16});
  const std::size_t count = problem.output.elements() / 4;  // Output boxes.
  const auto transform = [&](std::size_t boxes_per_item) {
    return [&problem, count, boxes_per_item](Plan& plan) {
      Defines defines = Defines().set("TYPE", problem.output.dtype).set("BOXES", boxes_per_item);
      defines.struct_size("BoxTask", sizeof(ops::BoxTask)).struct_size("Divisor", sizeof(Divisor));
      const Entry entry = plan.kernel("bbox_transform.cl", "transform_boxes", defines);
      const std::size_t group = plan.group_size(entry, 128);
      const Divisor classes(static_cast<std::size_t>(problem.output.shape[1] / 4));
      plan.launch(entry, ceil_div(count, group * boxes_per_item), group,
                  {input(0), input(1), output(), ops::BoxTask(problem), count, classes});
    };
  };
  Choices choices{{"one_box", transform(1)}, {"several_boxes", transform(is_float(problem.output.dtype) ? 4 : 8)}};
  // Several boxes give each work-item more loads in flight, but leave fewer work-items. That pays only if there are
  // still enough to fill the GPU.
  if (!limits.is_cpu && count > 4096 * limits.compute_units) prefer(choices, "several_boxes");
  return choices;
}

}  // namespace opsweep::opencl
