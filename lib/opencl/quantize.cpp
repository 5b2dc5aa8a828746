// Launches cl_kernels/quantize.cl, or a table lookup from 8 bits to 8 bits.
#include "ops/quantize.h"

#include <algorithm>
#include <cstddef>

#include "opencl/divisor.h"
#include "opencl/element_types.h"
#include "opencl/elementwise.h"

namespace opsweep::opencl {

Choices quantize(const Problem& problem, const Limits& limits) {
  using enum DataType;
  const DataType from = problem.inputs[0].dtype;
  const DataType to = problem.output.dtype;
  for (const DataType type : {from, to})
    require_type(type, {f32, f16, bf16, qasymm8, qasymm8_signed, qasymm16, qsymm16});
  ops::ConversionTask task(problem);
  if (task.table) return lookup(problem, limits, *task.table);
  const Defines types = Defines().set("FROM", from).set("TO", to).struct_size("Quantization", sizeof(Quantization));
  const std::size_t widest = std::max(size_of(from), size_of(to));
  // Where a channel is a whole row, a packet needs two scales at most, and not one for each lane.
  const bool has_rows = task.per_channel && task.channels.period == 1 && task.channels.span * widest >= packet_bytes;
  // Better still, a row of whole blocks lets `shared_operand` load one scale for all of a work-item's eight packets.
  const bool has_whole_blocks = widest == 4 && task.channels.span % (warp_size * 8 * 4) == 0;
  if (has_rows && !has_whole_blocks) {
    const Divisor channels(problem.inputs[1].elements());
    return elementwise(problem, limits,
                       {"quantize.cl",
                        "per_row",
                        types,
                        widest,
                        {task.from, input(1), input(2), Divisor(task.channels.span), channels}});
  }
  if (task.per_channel) {
    return elementwise(
        problem, limits,
        {"quantize.cl", "per_channel", types, sizeof(float), {task.from, input(1), input(2)}, {task.channels}});
  }
  // Folding both scales into one factor saves a division for each element.
  if (task.factor) {
    task.from.scale = *task.factor;
    task.to.scale = 1;
  }
  return elementwise(problem, limits, {"quantize.cl", "per_tensor", types, widest, {task.from, task.to}});
}

Choices dequantize(const Problem& problem, const Limits& limits) { return quantize(problem, limits); }

}  // namespace opsweep::opencl
