// Launches cl_kernels/reshape.cl.
#include <cstddef>

#include "core/arithmetic.h"
#include "opencl/element_types.h"
#include "opencl/plan.h"

namespace opsweep::opencl {

Choices reshape(const Problem& problem, const Limits& /*limits*/) {
  const DataType type = integer_of_same_size(problem.output.dtype);
  const auto copy = [&](std::size_t packets_per_item) {
    return [&problem, type, packets_per_item](Plan& plan) {
      const Entry entry =
          plan.kernel("reshape.cl", "copy", Defines().set("TYPE", type).set("PACKETS", packets_per_item));
      const std::size_t group = plan.group_size(entry, 256);
      const std::size_t groups = ceil_div(problem.output.bytes(), packet_bytes * packets_per_item * group);
      plan.launch(entry, groups, group, {input(0), output(), problem.output.elements()});
    };
  };
  return {{"one_packet", copy(1), false}, {"four_packets", copy(4), false}};
}

}  // namespace opsweep::opencl
