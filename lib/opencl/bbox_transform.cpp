#include "ops/bbox_transform.h"

#include "opencl/divisor.h"
#include "opencl/plan.h"

namespace opsweep::opencl {

Choices bbox_transform(const Problem& problem, const Limits& limits) {
  const std::size_t count = problem.output.elements() / 4;
  const auto transform = [&](std::size_t boxes_per_item) {
    return [&problem, count, boxes_per_item](Plan& plan) {
      const Entry entry = plan.kernel("bbox_transform.cl", "transform_boxes",
                                      Defines().set("TYPE", problem.output.dtype).set("BOXES", boxes_per_item));
      const std::size_t group = plan.group_size(entry, 128);
      const Divisor classes(static_cast<std::size_t>(problem.output.shape[1] / 4));
      plan.launch(entry, ceil_div(count, group * boxes_per_item), group,
                  {input(0), input(1), output(), ops::BoxTask(problem), count, classes});
    };
  };
  Choices choices{{"one_box", transform(1)}, {"several_boxes", transform(is_float(problem.output.dtype) ? 4 : 8)}};
  // More loads in flight pay only once the device is full.
  if (!limits.is_cpu && count > 4096 * limits.compute_units) prefer(choices, "several_boxes");
  return choices;
}

}  // namespace opsweep::opencl
