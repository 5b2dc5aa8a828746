#include "ops/broadcast.h"

namespace opsweep::ops {

Broadcast::Broadcast(const Shape& operand, const Shape& output) {
  std::size_t stride = 1;
  for (std::size_t back = 1; back <= output.size(); ++back) {
    const auto size = static_cast<std::size_t>(output[output.size() - back]);
    if (back <= operand.size() && operand[operand.size() - back] > 1) {
      if (runs.empty() || runs.back().below * runs.back().size != elements) runs.push_back({elements, 1, stride});
      runs.back().size *= size;
      stride *= size;
    }
    elements *= size;
  }
  const std::size_t outer = !runs.empty() && runs[0].below == 1 ? 1 : 0;
  period = outer == 1 ? runs[0].size : 1;
  span = outer < runs.size() ? runs[outer].below : elements;
}

Broadcast Broadcast::along(const Shape& output, std::size_t axis) {
  Shape operand(output.size(), 1);
  operand[axis] = output[axis];
  return {operand, output};
}

std::size_t Broadcast::index(std::size_t output_index) const {
  std::size_t index = 0;
  for (const Run& run : runs) index += output_index / run.below % run.size * run.stride;
  return index;
}

}  // namespace opsweep::ops
