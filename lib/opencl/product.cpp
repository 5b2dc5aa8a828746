#include "ops/product.h"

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
constexpr double small_sum = 0x1p29 - 1;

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
        depth(static_cast<std::uint32_t>(task.depth())),
        depth_major(task.depth_major ? 1 : 0),
        rows(static_cast<std::uint32_t>(task.rows())),
        pointwise(task.pointwise() ? 1 : 0),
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
  std::uint32_t images, groups, group_inputs, group_outputs, weight_sets, depth, depth_major, rows, pointwise;
  std::int32_t input_zero, weight_flip, weight_zero, exact_sums, small_sums, single_rounding, out_offset;
  CodeRange code_clamp;
  std::array<float, 2> clamp;
};

/// Of `Stage` in product.cl.
constexpr std::size_t stage_bytes = 16;

/// A work-group of product_tiled.cl: teams of 32 items, each with 32 columns and `fragments` times 8 rows.
struct Tiling {
  const char* name;
  std::size_t teams_down;
  std::size_t teams_across;
  std::size_t fragments;
  std::size_t stages;
  std::size_t least_tiles;  ///< For each compute unit, to do better than the smaller tilings.

  static constexpr std::size_t slice_bytes = 64;

  [[nodiscard]] std::size_t rows() const { return teams_down * fragments * 8; }
  [[nodiscard]] std::size_t columns() const { return teams_across * 32; }
  [[nodiscard]] std::size_t items() const { return teams_down * teams_across * 32; }
  [[nodiscard]] std::size_t local_bytes() const { return stages * (rows() + columns()) * slice_bytes; }
};

/// From the smallest up.
constexpr std::array<Tiling, 5> tilings{{{"thin_teams", 4, 1, 1, 4, 1},
                                         {"small_tiles", 2, 1, 2, 3, 3},
                                         {"tall_tiles", 4, 1, 4, 2, 1},
                                         {"medium_tiles", 2, 2, 4, 3, 1},
                                         {"large_tiles", 2, 4, 8, 2, 2}}};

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
    if (task_.pointwise() && task_.groups == 1 && task_.rows() <= 8) {
      choices.push_back({"dot_products", [*this](Plan& plan) { dot_products(plan); }});
      if (!limits_.is_cpu && task_.rows() <= 4) prefer(choices, "dot_products");
    }
    choices.push_back({"direct", [*this](Plan& plan) { direct(plan); }, false});
    return choices;
  }

 private:
  /// The best is the largest whose tiles are mostly full, and are enough to keep a GPU busy.
  void offer_tilings(Choices& choices) const {
    for (const Tiling& tiling : tilings) {
      if (tiling.items() > limits_.group_size || tiling.local_bytes() > limits_.local_bytes) continue;
      choices.push_back({tiling.name, [*this, &tiling](Plan& plan) { tiled(plan, tiling); }});
      const bool full = 2 * task_.rows() > tiling.rows() && task_.group_outputs > tiling.columns() / 64 * 32;
      if (!limits_.is_cpu && full && tiles(tiling) >= tiling.least_tiles * limits_.compute_units) {
        prefer(choices, tiling.name);
      }
    }
  }

  /// Bytes wait for memory on each way that a warp's items take, so for them the other way must be rare.
  [[nodiscard]] bool is_ragged() const {
    const bool whole_quads = task_.group_inputs * size_of(task_.input.dtype) % 16 == 0;
    return !whole_quads && task_.group_inputs >= (task_.quantized() ? 128 : 16);
  }

  [[nodiscard]] std::size_t matrices() const { return task_.weight_sets * task_.groups; }
  [[nodiscard]] std::size_t tiles(const Tiling& tiling) const {
    return matrices() * ceil_div(task_.rows(), tiling.rows()) * ceil_div(task_.group_outputs, tiling.columns());
  }

  [[nodiscard]] Defines defines() const { return Defines().set("TYPE", task_.input.dtype); }

  static void launch_items(Plan& plan, const Entry& entry, std::size_t items, const std::vector<Argument>& arguments) {
    const std::size_t group = plan.group_size(entry, 128);
    plan.launch(entry, ceil_div(items, group), group, arguments);
  }

  /// Fills a buffer with a kernel of product_pack.cl, which has an item for each entry.
  Buffer pack(Plan& plan, std::string_view kernel, std::size_t entries, std::size_t entry_bytes,
              std::vector<Argument> arguments) const {
    const Buffer packed = plan.scratch(entries * entry_bytes);
    arguments.insert(arguments.end(), {entries, packed});
    // Both 8-bit types of input share a program.
    const DataType type = task_.quantized() ? DataType::qasymm8 : DataType::f32;
    launch_items(plan, plan.kernel("product_pack.cl", kernel, Defines().set("TYPE", type)), entries, arguments);
    if (ops::has_constant_weights(problem_)) plan.hoist_last_launch(problem_);
    return packed;
  }

  /// The arguments that every kernel starts with, and then `own`.
  [[nodiscard]] std::vector<Argument> arguments(Plan& plan, std::initializer_list<Argument> own) const {
    const auto bias_room = static_cast<std::int32_t>(std::max(small_sum - task_.largest_sum(), -1.0));
    // A tile reads the stages of all its columns. An input that is absent is not read, and the weights stand in.
    const Buffer stages =
        pack(plan, "compute_stages", task_.weight_sets * task_.out_channels() + tilings.back().columns(), stage_bytes,
             {input(1), input(std::max<std::size_t>(task_.bias_input, 1)),
              input(std::max<std::size_t>(task_.scales_input, 1)), layer_, task_.bias_input, task_.scales_input,
              task_.input.qinfo.scale, task_.weights.qinfo.scale, task_.output.qinfo.scale, bias_room});
    std::vector<Argument> all{input(0), output(), layer_, stages};
    all.insert(all.end(), own);
    return all;
  }

  void direct(Plan& plan) const {
    launch_items(plan, plan.kernel("product_direct.cl", "direct", defines()), task_.output.elements(),
                 arguments(plan, {input(1)}));
  }

  void dot_products(Plan& plan) const {
    const std::size_t quads = ceil_div(task_.depth() * size_of(task_.weights.dtype), 16);
    const Buffer weights =
        pack(plan, "pack_columns", matrices() * task_.group_outputs * 4 * quads, 4, {input(1), layer_, 4 * quads});
    const Entry entry = plan.kernel("product_dot.cl", "dot_products", defines());
    const std::size_t group = plan.group_size(entry, 128);
    const std::size_t team = std::min(std::bit_ceil(ceil_div(quads, 4)), group);
    plan.launch(entry, ceil_div(task_.output.elements(), group / team), group,
                arguments(plan, {weights, std::countr_zero(team), Local{4 * group}}));
  }

  Buffer pack_taps(Plan& plan) const {
    return pack(plan, "pack_taps", task_.weights.elements(), 4, {input(1), layer_});
  }

  [[nodiscard]] Entry depthwise_kernel(Plan& plan, std::string_view name, std::size_t stride) const {
    const bool byte_weights = limits_.nvidia_version > 0 && layer_.weight_zero == 0;
    return plan.kernel("product_depthwise.cl", name,
                       defines().set("STRIDE", stride).set("BYTE_WEIGHTS", byte_weights ? 1 : 0));
  }

  void depthwise(Plan& plan) const {
    launch_items(plan, depthwise_kernel(plan, "depthwise", 1), task_.output.elements() / 4,
                 arguments(plan, {pack_taps(plan)}));
  }

  void slide(Plan& plan) const {
    // Long columns share more loads, but a small image needs its items.
    const std::size_t columns = task_.images * task_.x.out * task_.groups / 4;
    const std::size_t wanted_items = limits_.is_cpu ? 1 : 2048 * limits_.compute_units;
    const std::size_t pieces = std::max(ceil_div(wanted_items, columns), task_.y.out / 48);
    const std::size_t height = round_up(ceil_div(task_.y.out, pieces), 4);
    launch_items(plan, depthwise_kernel(plan, "depthwise_3x3", task_.y.stride), columns * ceil_div(task_.y.out, height),
                 arguments(plan, {pack_taps(plan), height}));
  }

  void tiled(Plan& plan, const Tiling& tiling) const {
    const std::size_t slices = ceil_div(task_.depth() * size_of(task_.weights.dtype), Tiling::slice_bytes);
    const std::size_t columns = round_up(task_.group_outputs, tiling.columns());
    const Buffer weights = pack(plan, "pack_tiles", matrices() * columns * slices * Tiling::slice_bytes / 4, 4,
                                {input(1), layer_, tiling.teams_across, slices});
    Defines options = defines().set("TEAMS_DOWN", tiling.teams_down).set("TEAMS_ACROSS", tiling.teams_across);
    options.set("FRAGMENTS", tiling.fragments).set("STAGES", tiling.stages);
    options.set("RAGGED", is_ragged() ? 1 : 0);
    // With any more, two large tiles no longer share a multiprocessor.
    if (limits_.nvidia_version > 0) options.limit_nvidia_registers(128);
    const Entry entry = plan.kernel("product_tiled.cl", "tiled", options);
    plan.launch(entry, tiles(tiling), tiling.items(), arguments(plan, {weights, slices}));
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
