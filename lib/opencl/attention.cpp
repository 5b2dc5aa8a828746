// Launches cl_kernels/attention.cl, and attention_merge.cl where the keys are split. The variants differ in the rows of
// a tile, which all share each key that is read.
#include "ops/attention.h"

#include <utility>

#include "opencl/plan.h"
#include "opencl/word.h"

namespace opsweep::opencl {
namespace {

/// `Attention` in attention_task.cl.
struct AttentionArgument {
  AttentionArgument(const ops::AttentionTask& task, DataType type)
      : key_heads(word(task.key_heads)),
        group(word(task.group)),
        queries(word(task.queries)),
        keys(word(task.keys)),
        depth(word(task.depth)),
        value_depth(word(task.value_depth)),
        query_type(word(kernel_constant(type))),
        causal(task.causal),
        window(static_cast<std::uint32_t>(task.window)),
        has_mask(word(task.mask_input)),
        has_lengths(word(task.lengths_input)),
        scale(task.scale),
        softcap(task.softcap) {
    std::ranges::transform(task.key_strides, key_strides.begin(), word);
    std::ranges::transform(task.value_strides, value_strides.begin(), word);
    std::ranges::transform(task.mask_strides, mask_strides.begin(), word);
  }

  std::uint32_t key_heads, group, queries, keys, depth, value_depth, query_type;
  Causal causal;
  std::uint32_t window, has_mask, has_lengths;
  float scale, softcap;
  std::array<std::uint32_t, 3> key_strides{}, value_strides{};
  std::array<std::uint32_t, 4> mask_strides{};
  std::uint32_t splits = 1, passes = 1;
};

void launch_attention(Plan& plan, const Problem& problem, const Limits& limits, std::size_t rows) {
  const ops::AttentionTask task(problem);
  const DataType cache_type = problem.inputs[1].dtype;
  // A work-item has a sum for each row and each of these elements, and 64 of them are what its registers allow.
  const std::size_t value_width = std::min(packet_bytes / size_of(cache_type), 64 / rows);
  const Defines sized = Defines().struct_size("Attention", sizeof(AttentionArgument));
  const Entry entry =
      plan.kernel("attention.cl", "attend",
                  Defines(sized).set("CACHE_TYPE", cache_type).set("ROWS", rows).set("VALUE_WIDTH", value_width));
  const std::size_t group = std::max(plan.group_size(entry, limits.is_cpu ? 32 : 128), rows);

  AttentionArgument argument(task, problem.output.dtype);
  const std::size_t tiles = task.batches * task.key_heads * ceil_div(task.rows(), rows);
  // Enough splits for several groups on each compute unit, while each keeps two blocks of keys.
  argument.splits =
      word(std::min(ceil_div(8 * limits.compute_units, tiles), ceil_div(task.most_keys(rows), 2 * group)));
  argument.passes = word(ceil_div(task.value_depth, value_width * group));
  const std::size_t lines = problem.output.elements() / task.value_depth;
  const Buffer partials =
      argument.splits > 1 ? plan.scratch(lines * argument.splits * (task.value_depth + 2) * sizeof(float)) : Buffer{};
  const Local queries{rows * round_up(std::max(task.depth, task.value_depth), 8) * sizeof(float)};
  plan.launch(entry, tiles * argument.splits * argument.passes, group,
              {input(0), input(1), input(2), input(task.mask_input), input(task.lengths_input), output(), argument,
               partials, queries, Local{4 * rows * group}, Local{4 * group}});
  if (argument.splits == 1) return;
  const std::size_t count = problem.output.elements();
  launch_items(plan, plan.kernel("attention_merge.cl", "merge_splits", sized), count,
               {output(), argument, partials, count});
}

}  // namespace

Choices attention(const Problem& problem, const Limits& limits) {
  require_float(problem.inputs[0].dtype);
  require_float(problem.inputs[1].dtype);
  const std::size_t head_rows = ops::AttentionTask(problem).rows();
  Choices choices;
  std::size_t smaller = 0;
  // The smallest tile that holds all the rows, or the largest, comes first, and the smaller ones next, for a device
  // that it does not fit.
  for (const auto& [name, rows] :
       {std::pair{"one_row", 1U}, {"four_rows", 4U}, {"eight_rows", 8U}, {"sixteen_rows", 16U}}) {
    const Choice choice{name, [&, rows = rows](Plan& plan) { launch_attention(plan, problem, limits, rows); }};
    choices.insert(head_rows > std::exchange(smaller, rows) ? choices.begin() : choices.end(), choice);
  }
  // A CPU gains little by the others, and takes seconds to compile each.
  if (limits.is_cpu) prefer(choices, "four_rows");
  return choices;
}

}  // namespace opsweep::opencl
