// Launches cl_kernels/gather.cl, or for a block format gather_blocks.cl.
#include "ops/gather.h"

#include "opencl/divisor.h"
#include "opencl/scaled_factors.h"
#include "opencl/word.h"
#include "ops/weight_blocks.h"

namespace opsweep::opencl {
namespace {

/// `Gather` in gather_source.cl.
struct GatherArgument {
  Divisor items_per_pick, picks;
  std::uint32_t items, length;
};

/// `width` is the elements that a work-item writes.
void launch_gather(Plan& plan, const Problem& problem, std::size_t width) {
  const ops::GatherTask task(problem);
  const DataType type = problem.inputs[0].dtype;
  const bool blocks = is_block_format(type);
  Defines defines = blocks ? weight_format_defines(type, 0, 0)
                           : Defines().set("TYPE", integer_of_same_size(type)).set("WIDTH", width);
  defines.struct_size("Gather", sizeof(GatherArgument)).struct_size("Divisor", sizeof(Divisor));
  const Entry entry = blocks ? plan.kernel("gather_blocks.cl", "gather_slices", defines)
                             : plan.kernel("gather.cl", "gather_packets", defines);
  const GatherArgument gather{Divisor(task.input.inner / width), Divisor(task.picks),
                              word(problem.output.elements() / width), word(task.input.length)};
  const std::size_t group = plan.group_size(entry, blocks ? 64 : 128);
  std::vector<Argument> arguments{input(0), output(), input(1), gather};
  if (blocks) arguments.emplace_back(Local{group * (width * sizeof(float) + packet_bytes)});
  plan.launch(entry, ceil_div(std::size_t{gather.items}, group), group, arguments);
}

}  // namespace

Choices gather(const Problem& problem, const Limits& /*limits*/) {
  const DataType type = problem.inputs[0].dtype;
  const auto taking = [&](std::size_t width) {
    return [&problem, width](Plan& plan) { launch_gather(plan, problem, width); };
  };
  if (is_block_format(type)) return {{"slices", taking(ops::slice_elements)}};
  Choices choices;
  if (const std::size_t width = packet_bytes / size_of(type); ops::GatherTask(problem).input.inner % width == 0)
    choices.push_back({"packets", taking(width), false});
  choices.push_back({"elements", taking(1), false});
  return choices;
}

}  // namespace opsweep::opencl
