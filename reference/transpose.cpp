#include <opsweep/ops/transpose.h>

#include "core/axis.h"
#include "reference/job.h"

namespace opsweep::reference {

void transpose(const Job& job) {
  const Problem& problem = job.problem();
  const Shape& shape = problem.output.shape;
  const Strides input_strides = dense_strides(problem.inputs[0].shape);
  std::vector<std::size_t> steps;
  for (const int axis : problem.operation.as<Transpose>().axes.value_or(std::vector<int>{}))
    steps.push_back(static_cast<std::size_t>(input_strides[axis_index(axis, shape)]));
  const void* input = job.input(0).data();
  job.for_each(problem.output.elements(), [&](std::size_t i, Emitter& out) {
    std::size_t source = 0;
    std::size_t rest = i;
    for (std::size_t d = shape.size(); d-- > 0; rest /= static_cast<std::size_t>(shape[d]))
      source += rest % static_cast<std::size_t>(shape[d]) * steps[d];
    out.same_bits(i, input, source);
  });
}

}  // namespace opsweep::reference
