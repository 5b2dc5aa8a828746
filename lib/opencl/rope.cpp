// Launches cl_kernels/rope.cl.
#include "ops/rope.h"

#include "opencl/divisor.h"
#include "opencl/plan.h"
#include "opencl/word.h"

namespace opsweep::opencl {
namespace {

/// `Rope` in rope.cl.
struct RopeArgument {
  Divisor items_per_row, tokens, head_runs;
  std::uint32_t items, heads, heads_per_item, depth, pairs, interleaved, table_rows;
};

void launch_rope(Plan& plan, const Problem& problem, const Limits& limits, std::size_t width) {
  const ops::RopeTask task(problem);
  const std::size_t per_row = ceil_div(task.depth, 2 * width);
  const std::size_t per_head = task.batches * task.tokens * per_row;
  const bool tables = task.table_rows > 0;
  // More heads share the cost of the angles, but leave fewer work-items, and scatter their accesses.
  const std::size_t filling = per_head * task.heads / (2048 * limits.compute_units);
  const std::size_t heads_per_item = std::clamp<std::size_t>(filling, 1, plan.nvidia_version() == 0 ? 8 : 2);
  const std::size_t head_runs = ceil_div(task.heads, heads_per_item);
  const RopeArgument rope{Divisor(per_row),           Divisor(task.tokens), Divisor(head_runs),
                          word(per_head * head_runs), word(task.heads),     word(heads_per_item),
                          word(task.depth),           word(task.pairs),     task.interleaved ? 1U : 0U,
                          word(task.table_rows)};
  Defines defines = Defines().set("TYPE", problem.output.dtype).set("WIDTH", width);
  defines.struct_size("Rope", sizeof(rope)).struct_size("Divisor", sizeof(Divisor));
  launch_items(plan, plan.kernel("rope.cl", "turn_pairs", defines), rope.items,
               {input(0), output(), input(1), input(tables ? 2 : 0), input(tables ? 3 : 0),
                tables ? Buffer{} : plan.table(task.turns), rope});
}

}  // namespace

Choices rope(const Problem& problem, const Limits& limits) {
  require_float(problem.output.dtype);
  const std::size_t width = packet_bytes / size_of(problem.output.dtype);
  Choices choices;
  if (ops::RopeTask(problem).pairs % width == 0)
    choices.push_back({"packets", [&, width](Plan& plan) { launch_rope(plan, problem, limits, width); }});
  choices.push_back({"elements", [&](Plan& plan) { launch_rope(plan, problem, limits, 1); }});
  return choices;
}

}  // namespace opsweep::opencl
