#include "ops/product.h"

#include <utility>

#include "opencl/plan.h"

namespace opsweep::opencl {
namespace {

/// `Side` in product.cl.
struct SideArgument {
  explicit SideArgument(const ops::Side& side)
      : in(static_cast<std::int32_t>(side.in)),
        out(static_cast<std::int32_t>(side.out)),
        taps(static_cast<std::int32_t>(side.taps)),
        stride(static_cast<std::int32_t>(side.stride)),
        dilation(static_cast<std::int32_t>(side.dilation)),
        before(static_cast<std::int32_t>(side.before)) {}

  std::int32_t in, out, taps, stride, dilation, before;
};

/// Sums within this size take the shorter output stage.
constexpr double small_sum = 0x1p30 - 1;

/// `Layer` in product.cl.
struct LayerArgument {
  explicit LayerArgument(const ops::ProductTask& task)
      : y(task.y),
        x(task.x),
        images(static_cast<std::uint32_t>(task.images)),
        groups(static_cast<std::uint32_t>(task.groups)),
        group_inputs(static_cast<std::uint32_t>(task.group_inputs)),
        group_outputs(static_cast<std::uint32_t>(task.group_outputs)),
        weight_sets(static_cast<std::uint32_t>(task.weight_sets)),
        depth_major(task.depth_major ? 1 : 0),
        input_zero(task.input.qinfo.offset),
        weight_flip(task.weights.dtype == DataType::qasymm8 ? 128 : 0),
        weight_zero(task.weights.qinfo.offset - weight_flip),
        exact_sums(task.output.dtype == DataType::s32 ? 1 : 0),
        small_sums(task.largest_sum() <= small_sum ? 1 : 0),
        single_rounding(task.rounding == Rounding::single_rounding ? 1 : 0),
        out_offset(task.output.qinfo.offset),
        code_clamp(task.code_clamp),
        clamp(task.clamp) {}

  SideArgument y, x;
  std::uint32_t images, groups, group_inputs, group_outputs, weight_sets, depth_major;
  std::int32_t input_zero, weight_flip, weight_zero, exact_sums, small_sums, single_rounding, out_offset;
  CodeRange code_clamp;
  std::array<float, 2> clamp;
};

/// `Stage` in product.cl.
struct StageEntry {
  ops::ChannelStage channel;
  std::uint32_t start = 0;
};

/// A work-group of product_tiled.cl: teams of 32 items, each with 32 columns and `fragments` times 8 rows.
struct Tiling {
  const char* name;
  std::size_t teams_down;
  std::size_t teams_across;
  std::size_t fragments;
  std::size_t stages;

  static constexpr std::size_t slice_bytes = 64;

  [[nodiscard]] std::size_t rows() const { return teams_down * fragments * 8; }
  [[nodiscard]] std::size_t columns() const { return teams_across * 32; }
  [[nodiscard]] std::size_t items() const { return teams_down * teams_across * 32; }
  [[nodiscard]] std::size_t local_bytes() const { return stages * (rows() + columns()) * slice_bytes; }

  /// Where a word of a column lies in its tile's slice. product_fragments.cl has the order.
  static std::size_t word_place(std::size_t column, std::size_t word) {
    const std::size_t vector = column / 32 * 4 + column / 2 % 2 * 2 + word / 2 % 2;
    return (vector * 32 + column % 32 / 4 * 4 + word / 4) * 4 + word % 2 * 2 + column % 2;
  }
};

/// From the smallest up.
constexpr std::array<Tiling, 3> tilings{
    {{"small_tiles", 2, 1, 2, 3}, {"tall_tiles", 4, 1, 4, 2}, {"large_tiles", 2, 4, 8, 2}}};

class ProductLaunches {
 public:
  ProductLaunches(const Problem& problem, const Limits& limits)
      : problem_(problem), task_(problem), layer_(task_), limits_(limits) {}

  [[nodiscard]] Choices choices() const {
    Choices choices;
    const bool pads_with_a_word = !task_.quantized() || task_.pads_with_a_code();
    if (task_.depthwise() && task_.groups % 4 == 0) {
      const bool slides = task_.y.taps == 3 && task_.x.taps == 3 && task_.y.dilation == 1 && task_.y.stride <= 2;
      if (slides && pads_with_a_word) choices.push_back({"depthwise_3x3", [*this](Plan& plan) { slide(plan); }});
      choices.push_back({"depthwise", [*this](Plan& plan) { depthwise(plan); }, false});
    }
    if (pads_with_a_word && (task_.groups == 1 || task_.group_outputs >= 4)) offer_tilings(choices);
    choices.push_back({"direct", [*this](Plan& plan) { direct(plan); }, false});
    return choices;
  }

 private:
  /// The best is the largest whose tiles are mostly full, and are enough to keep a GPU busy.
  void offer_tilings(Choices& choices) const {
    for (const Tiling& tiling : tilings) {
      if (tiling.items() > limits_.group_size || tiling.local_bytes() > limits_.local_bytes) continue;
      choices.push_back({tiling.name, [*this, &tiling](Plan& plan) { tiled(plan, tiling); }});
      const bool full = 2 * rows() > tiling.rows() && task_.group_outputs > tiling.columns() / 64 * 32;
      if (!limits_.is_cpu && full && tiles(tiling) * tiling.items() >= 128 * limits_.compute_units) {
        prefer(choices, tiling.name);
      }
    }
  }

  /// Of each product with one matrix of weights.
  [[nodiscard]] std::size_t rows() const { return task_.images / task_.weight_sets * task_.y.out * task_.x.out; }
  [[nodiscard]] std::size_t matrices() const { return task_.weight_sets * task_.groups; }
  [[nodiscard]] std::size_t tiles(const Tiling& tiling) const {
    return matrices() * ceil_div(rows(), tiling.rows()) * ceil_div(task_.group_outputs, tiling.columns());
  }

  [[nodiscard]] Defines defines() const { return Defines().set("TYPE", task_.input.dtype); }

  static void launch_items(Plan& plan, const Entry& entry, std::size_t items, const std::vector<Argument>& arguments) {
    const std::size_t group = plan.group_size(entry, 128);
    plan.launch(entry, ceil_div(items, group), group, arguments);
  }

  /// Calls `pack(index, weights)` for each output channel of each set of weights, and gives their stages.
  /// These kernels multiply plain codes, so a sum starts from what the input's offset takes away.
  template <class Pack>
  Buffer pack_columns(Plan& plan, Pack pack) const {
    if (!ops::has_constant_weights(problem_)) {
      throw Unsupported("this variant packs the weights, and needs them among the constants of prepare");
    }
    const std::size_t channels = task_.out_channels();
    std::vector<StageEntry> stages(task_.weight_sets * channels + tilings.back().columns());
    std::vector<std::int32_t> column(task_.depth());
    for (std::size_t i = 0; i < task_.weight_sets * channels; ++i) {
      task_.read_weights(problem_.constants[1], i / channels, i % channels, column.data());
      pack(i, column);
      StageEntry& stage = stages[i];
      stage.channel = task_.channel_stage(problem_.constants, i % channels);
      if (task_.bias_fits(stage.channel, small_sum)) stage.start = std::exchange(stage.channel.bias, 0);
      for (const std::int32_t weight : column) stage.start -= static_cast<std::uint32_t>(layer_.input_zero) * weight;
    }
    return plan.table(stages);
  }

  void direct(Plan& plan) const {
    std::vector<StageEntry> table(task_.out_channels());
    Buffer stages;
    if (ops::has_constant_weights(problem_)) {
      for (std::size_t i = 0; i < table.size(); ++i) table[i].channel = task_.channel_stage(problem_.constants, i);
      stages = plan.table(table);
    } else {
      stages = plan.scratch(table.size() * sizeof(StageEntry));
      launch_items(
          plan, plan.kernel("product_direct.cl", "compute_stages", defines()), table.size(),
          {input(task_.bias_input), input(task_.scales_input), task_.bias_input, task_.scales_input,
           task_.input.qinfo.scale, task_.weights.qinfo.scale, task_.output.qinfo.scale, table.size(), stages});
    }
    launch_items(plan, plan.kernel("product_direct.cl", "direct", defines()), task_.output.elements(),
                 {input(0), input(1), output(), layer_, stages});
  }

  [[nodiscard]] std::vector<Argument> depthwise_arguments(Plan& plan) const {
    std::vector<std::int32_t> weights(task_.taps() * task_.groups);
    const Buffer stages = pack_columns(plan, [&](std::size_t channel, const std::vector<std::int32_t>& column) {
      for (std::size_t tap = 0; tap < column.size(); ++tap) weights[tap * task_.groups + channel] = column[tap];
    });
    return {input(0), output(), layer_, stages, plan.table(weights)};
  }

  [[nodiscard]] Entry depthwise_kernel(Plan& plan, std::string_view name, std::size_t stride) const {
    const bool byte_weights = limits_.nvidia_version > 0 && layer_.weight_zero == 0;
    return plan.kernel("product_depthwise.cl", name,
                       defines().set("STRIDE", stride).set("BYTE_WEIGHTS", byte_weights ? 1 : 0));
  }

  void depthwise(Plan& plan) const {
    const std::vector<Argument> arguments = depthwise_arguments(plan);
    launch_items(plan, depthwise_kernel(plan, "depthwise", 1), task_.output.elements() / 4, arguments);
  }

  void slide(Plan& plan) const {
    // Long columns share more loads, but a small image needs its items.
    const std::size_t columns = task_.images * task_.x.out * task_.groups / 4;
    const std::size_t wanted_items = limits_.is_cpu ? 1 : 4096 * limits_.compute_units;
    const std::size_t pieces = std::max(ceil_div(wanted_items, columns), task_.y.out / 48);
    const std::size_t height = round_up(ceil_div(task_.y.out, pieces), 4);
    std::vector<Argument> arguments = depthwise_arguments(plan);
    arguments.emplace_back(height);
    launch_items(plan, depthwise_kernel(plan, "depthwise_3x3", task_.y.stride), columns * ceil_div(task_.y.out, height),
                 arguments);
  }

  void tiled(Plan& plan, const Tiling& tiling) const {
    constexpr std::size_t slice_words = Tiling::slice_bytes / 4;
    const std::size_t slices = ceil_div(task_.depth() * size_of(task_.weights.dtype), Tiling::slice_bytes);
    const std::size_t columns = round_up(task_.group_outputs, tiling.columns());
    std::vector<std::uint32_t> weights(matrices() * columns * slices * slice_words);
    const Buffer stages = pack_columns(plan, [&](std::size_t i, const std::vector<std::int32_t>& column) {
      const std::size_t place = i / task_.group_outputs * columns + i % task_.group_outputs;
      const std::size_t in_tile = place % tiling.columns();
      std::uint32_t* tile = &weights[(place - in_tile) * slices * slice_words];
      const bool bytes = task_.quantized();
      for (std::size_t k = 0; k < column.size(); ++k) {
        const std::size_t word = bytes ? k / 4 : k;
        const auto bits = static_cast<std::uint32_t>(column[k] + layer_.weight_zero);
        tile[word / slice_words * slice_words * tiling.columns() + Tiling::word_place(in_tile, word % slice_words)] |=
            bytes ? (bits & 0xFFU) << (k % 4 * 8) : bits;
      }
    });
    const Entry entry = plan.kernel("product_tiled.cl", "tiled",
                                    defines()
                                        .set("TEAMS_DOWN", tiling.teams_down)
                                        .set("TEAMS_ACROSS", tiling.teams_across)
                                        .set("FRAGMENTS", tiling.fragments)
                                        .set("STAGES", tiling.stages));
    plan.launch(entry, tiles(tiling), tiling.items(),
                {input(0), output(), layer_, stages, plan.table(weights), slices});
  }

  const Problem& problem_;
  ops::ProductTask task_;
  LayerArgument layer_;
  Limits limits_;
};

}  // namespace

Choices conv2d(const Problem& problem, const Limits& limits) { return ProductLaunches(problem, limits).choices(); }
Choices matmul(const Problem& problem, const Limits& limits) { return conv2d(problem, limits); }

}  // namespace opsweep::opencl
