// Chooses and launches the kernels of attention. The variants differ in the rows of a tile, which all share each key
// that is read. Those named tensor_ are cl_kernels/attention_tensor.cl, and the others attention.cl.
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

/// The build options of attention_tensor.cl.
struct TensorTiling {
  std::size_t warps = 4;
  std::size_t bands = 1;
  std::size_t keys = 64;
  std::size_t buffers = 2;
  std::size_t registers = 255;
  std::size_t resident = 2;  ///< The keys are split until each compute unit has so many work-groups.
  std::size_t teams = 1;     ///< Or `warps`, which then share their rows and divide the keys.
  bool warpgroups = false;
};

class AttentionLaunches {
 public:
  AttentionLaunches(const Problem& problem, const Limits& limits)
      : task_(problem), type_(problem.output.dtype), cache_type_(problem.inputs[1].dtype), limits_(limits) {}

  [[nodiscard]] Choices choices() const {
    Choices choices;
    std::size_t smaller = 0;
    // The smallest tile that holds all the rows, or the largest, comes first, and the smaller ones next, for a device
    // that it does not fit.
    for (const auto& [name, rows] :
         {std::pair{"one_row", 1U}, {"four_rows", 4U}, {"eight_rows", 8U}, {"sixteen_rows", 16U}}) {
      const Choice choice{name, [*this, rows = rows](Plan& plan) { in_floats(plan, rows); }};
      choices.insert(task_.rows() > std::exchange(smaller, rows) ? choices.begin() : choices.end(), choice);
    }
    // A CPU gains little by the others, and takes seconds to compile each.
    if (limits_.is_cpu) prefer(choices, "four_rows");
    if (limits_.nvidia_version >= 80 && type_ == cache_type_ && type_ != DataType::f32) offer_tensor_cores(choices);
    return choices;
  }

 private:
  static Defines defines() { return Defines().struct_size("Attention", sizeof(AttentionArgument)); }
  [[nodiscard]] std::size_t depth() const { return std::max(task_.depth, task_.value_depth); }
  [[nodiscard]] std::size_t tiles(std::size_t rows) const {
    return task_.batches * task_.key_heads * ceil_div(task_.rows(), rows);
  }

  void in_floats(Plan& plan, std::size_t rows) const {
    // A work-item has a sum for each row and each of these elements, and 64 of them are what its registers allow.
    const std::size_t value_width = std::min(packet_bytes / size_of(cache_type_), 64 / rows);
    const Entry entry =
        plan.kernel("attention.cl", "attend",
                    defines().set("CACHE_TYPE", cache_type_).set("ROWS", rows).set("VALUE_WIDTH", value_width));
    const std::size_t group = std::max(plan.group_size(entry, limits_.is_cpu ? 32 : 128), rows);
    AttentionArgument argument(task_, type_);
    // Enough splits for several groups on each compute unit, while each keeps two blocks of keys.
    argument.splits =
        word(std::min(ceil_div(8 * limits_.compute_units, tiles(rows)), ceil_div(task_.most_keys(rows), 2 * group)));
    argument.passes = word(ceil_div(task_.value_depth, value_width * group));
    launch(plan, entry, rows, group, argument,
           {Local{rows * round_up(depth(), 8) * sizeof(float)}, Local{4 * rows * group}, Local{4 * group}});
  }

  void offer_tensor_cores(Choices& choices) const {
    const auto offer = [&](const char* name, const TensorTiling& tiling, bool best) {
      choices.push_back(nvidia_only(name, [*this, tiling](Plan& plan) { on_tensor_cores(plan, tiling); }));
      if (best) prefer(choices, name);
    };
    // Deeper heads take smaller blocks, to fit in the registers and in local memory.
    const bool shallow = depth() <= 64;
    const bool deep = depth() > 128;
    offer("tensor_16_rows", {.warps = 1, .keys = deep ? 16U : 32U, .buffers = 3, .resident = shallow ? 6U : 4U}, true);
    // Its buffers take more local memory than other devices have.
    if (limits_.nvidia_version == 90 && depth() <= 256) {
      offer("tensor_teams", {.keys = deep ? 64U : 128U, .buffers = shallow ? 5U : 3U, .resident = 1, .teams = 4},
            task_.most_keys(16) >= 512);
    }
    offer("tensor_64_rows", {.keys = deep ? 32U : 64U, .registers = deep ? 255U : 168U}, task_.rows() > 32);
    if (!deep) {
      offer("tensor_128_rows", {.bands = 2, .keys = shallow ? 64U : 32U, .buffers = shallow ? 2U : 4U},
            task_.rows() > 96 && tiles(128) >= 3 * limits_.compute_units);
    }
    if (limits_.nvidia_version != 90 || depth() > 256) return;
    // With a third buffer, a multiprocessor has room for only one group of deep heads.
    const std::size_t buffers = deep && tiles(64) > limits_.compute_units ? 2 : 3;
    offer("warpgroup_rows", {.buffers = buffers, .registers = deep ? 255U : 168U, .resident = 1, .warpgroups = true},
          task_.rows() > 32);
  }

  /// How often the last work-group of attention_teams.cl would wait for memory to merge the splits. A launch of
  /// attention_merge.cl takes as long as about a dozen such rounds.
  [[nodiscard]] std::size_t merge_rounds(const TensorTiling& tiling, std::size_t rows, std::size_t splits) const {
    constexpr std::size_t merged_at_once = 12;  // MERGED_AT_ONCE there.
    return ceil_div(rows * depth() / 4, tiling.warps * warp_size) * ceil_div(splits, merged_at_once);
  }

  void on_tensor_cores(Plan& plan, const TensorTiling& tiling) const {
    Defines options = defines().set("TYPE", type_).set("DEPTH", round_up(depth(), tiling.warpgroups ? 64 : 32));
    options.set("WARPS", tiling.warps).set("WARPGROUPS", tiling.warpgroups ? 1 : 0);
    options.set("BANDS", tiling.bands).set("KEYS", tiling.keys).set("BUFFERS", tiling.buffers);
    options.set("PLAIN", task_.mask_input == 0 && task_.softcap == 0 ? 1 : 0).limit_nvidia_registers(tiling.registers);
    const Entry entry = plan.kernel("attention_tensor.cl", "attend", options.set("TEAMS", tiling.teams));
    const std::size_t rows = 16 * tiling.bands * tiling.warps / tiling.teams;
    AttentionArgument argument(task_, type_);
    // Storing and merging a split's sums takes as long as several blocks on warpgroups.
    const std::size_t least_keys = (tiling.warpgroups ? 12 : 2) * tiling.keys;
    argument.splits = word(std::clamp<std::size_t>(tiling.resident * limits_.compute_units / tiles(rows), 1,
                                                   ceil_div(task_.most_keys(rows), least_keys)));
    if (tiling.teams == 1 || merge_rounds(tiling, std::min(rows, task_.rows()), argument.splits) > 12) {
      launch(plan, entry, rows, tiling.warps * warp_size, argument, {Buffer{}});
      return;
    }
    const std::size_t groups = tiles(rows) * argument.splits;
    const std::size_t result_bytes = rows * (round_up(depth(), 32) + 4) * sizeof(float);
    std::vector<Argument> arguments =
        common_arguments(argument, argument.splits > 1 ? plan.scratch(groups * result_bytes) : Buffer{});
    arguments.emplace_back(plan.table(std::vector<std::uint32_t>(tiles(rows))));
    plan.launch(entry, groups, tiling.warps * warp_size, arguments);
  }

  [[nodiscard]] std::vector<Argument> common_arguments(const AttentionArgument& argument, Buffer partials) const {
    return {input(0), input(1), input(2), input(task_.mask_input), input(task_.lengths_input),
            output(), argument, partials};
  }

  /// Launches a kernel with the common arguments and then its `own`, and merges its splits.
  void launch(Plan& plan, const Entry& entry, std::size_t rows, std::size_t group, const AttentionArgument& argument,
              std::initializer_list<Argument> own) const {
    const std::size_t lines = task_.batches * task_.key_heads * task_.rows();
    const std::size_t splits = argument.splits;
    const Buffer partials =
        splits > 1 ? plan.scratch(lines * splits * (task_.value_depth + 2) * sizeof(float)) : Buffer{};
    std::vector<Argument> arguments = common_arguments(argument, partials);
    arguments.insert(arguments.end(), own);
    plan.launch(entry, tiles(rows) * splits * argument.passes, group, arguments);
    if (splits == 1) return;

    const Entry merge = plan.kernel("attention_merge.cl", "merge_splits", defines());
    // A member's loads are in flight together if it has about eight splits.
    const std::size_t team = limits_.is_cpu ? 1 : std::min<std::size_t>(std::bit_ceil(ceil_div(splits, 8)), 16);
    const std::size_t items = plan.group_size(merge, std::max<std::size_t>(128, team * warp_size));
    const std::size_t across = std::max<std::size_t>(items / team, 1);
    const std::size_t count = lines * task_.value_depth;
    plan.launch(merge, ceil_div(count, across), items,
                {output(), argument, partials, count, across, Local{4 * sizeof(float) * items}});
  }

  ops::AttentionTask task_;
  DataType type_;
  DataType cache_type_;
  Limits limits_;
};

}  // namespace

Choices attention(const Problem& problem, const Limits& limits) {
  require_float(problem.inputs[0].dtype);
  require_float(problem.inputs[1].dtype);
  return AttentionLaunches(problem, limits).choices();
}

}  // namespace opsweep::opencl
