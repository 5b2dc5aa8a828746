#include "opencl/plan.h"

namespace opsweep::opencl {

Choices reshape(const Problem& problem, const Limits& /*limits*/) {
  const auto copy = [&](std::size_t packets_per_item) {
    return [&problem, packets_per_item](Plan& plan) {
      const std::size_t size = size_of(problem.output.dtype);
      const std::array by_size{DataType::qasymm8, DataType::qasymm16, DataType::s32};
      const Entry entry = plan.kernel("reshape.cl", "copy",
                                      Defines().set("TYPE", by_size.at(size / 2)).set("PACKETS", packets_per_item));
      const std::size_t group = plan.group_size(entry, 256);
      const std::size_t groups = ceil_div(problem.output.bytes(), 16 * packets_per_item * group);
      plan.launch(entry, groups, group, {input(0), output(), problem.output.elements()});
    };
  };
  return {{"one_packet", copy(1), false}, {"four_packets", copy(4), false}};
}

}  // namespace opsweep::opencl
