// Chooses and launches the kernels of matmul and conv2d. cl_kernels/product.cl defines the terms.
//
// The variants:
//   depthwise                 each output channel reads only its own input channel
//     _3x3, _5x5              the same, in strips that share the rows of their windows
//   the names in `tilings`    a tiled matrix product, in several sizes of tile
//   (wide_)warpgroup_tiles    the same with the instructions of NVIDIA's compute capability 9.0
//   tensor_rows               codes on NVIDIA's tensor cores, where there are too few tiles
//   dot_products              a team for every four columns, where there are very few rows
//   direct                    a work-item for each result; takes any layer
//
// Each first launches kernels of product_pack.cl, for the output stages and, except for `direct`, the weights.
// scaled_product.cpp has the matmul of floats by weights of another type, and tensor_product.cpp more variants.
#include "ops/product.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "core/arithmetic.h"
#include "opencl/element_types.h"
#include "opencl/plan.h"
#include "opencl/scaled_product.h"
#include "opencl/tensor_product.h"
#include "opencl/word.h"

namespace opsweep::opencl {
namespace {

/// `Axis` in product.cl.
struct AxisArgument {
  explicit AxisArgument(const ops::Side& side)
      : in(signed_word(side.in)),
        out(signed_word(side.out)),
        taps(signed_word(side.taps)),
        stride(signed_word(side.stride)),
        dilation(signed_word(side.dilation)),
        before(signed_word(side.before)) {}

  std::int32_t in, out, taps, stride, dilation, before;
};

/// `Layer` in product.cl.
struct LayerArgument {
  explicit LayerArgument(const ops::ProductTask& task)
      : y(task.y),
        x(task.x),
        images(word(task.images)),
        groups(word(task.groups)),
        group_inputs(word(task.group_inputs)),
        group_outputs(word(task.group_outputs)),
        weight_sets(word(task.weight_sets)),
        depth(word(task.depth())),
        depth_major(task.depth_major ? 1 : 0),
        rows(word(task.rows())),
        pointwise(task.pointwise() ? 1 : 0),
        input_zero(task.input.qinfo.offset),
        weight_flip(task.weights.dtype == DataType::qasymm8 ? 128 : 0),
        weight_zero(task.weights.qinfo.offset - weight_flip),
        stores_sums(size_of(task.output.dtype) > size_of(task.input.dtype) ? 1 : 0),
        single_rounding(task.rounding == Rounding::single_rounding ? 1 : 0),
        out_offset(task.output.qinfo.offset),
        code_clamp(task.code_clamp),
        clamp(task.clamp) {}

  AxisArgument y, x;
  std::uint32_t images, groups, group_inputs, group_outputs, weight_sets, depth, depth_major, rows, pointwise;
  std::int32_t input_zero, weight_flip, weight_zero, stores_sums, single_rounding, out_offset;
  CodeRange code_clamp;
  std::array<float, 2> clamp;
};

/// The size of `OutputStage` in product.cl.
constexpr std::size_t output_stage_bytes = 16;

/// The work-group of product_tiled.cl: a grid of warps, each with 32 columns and `fragments` times 8 rows.
struct Tiling {
  const char* name;
  std::size_t warps_down;
  std::size_t warps_across;
  std::size_t fragments;
  std::size_t pipeline_depth;
  std::size_t min_tiles;  ///< The tiles for each compute unit from which it beats the smaller tilings.

  static constexpr std::size_t slice_bytes = 64;

  [[nodiscard]] std::size_t rows() const { return warps_down * fragments * 8; }
  [[nodiscard]] std::size_t columns() const { return warps_across * 32; }
  [[nodiscard]] std::size_t items() const { return warps_down * warps_across * warp_size; }
  [[nodiscard]] std::size_t local_bytes() const { return pipeline_depth * (rows() + columns()) * slice_bytes; }
};

/// From the smallest up.
constexpr std::array<Tiling, 6> tilings{{{"thin_teams", 4, 1, 1, 4, 1},
                                         {"small_tiles", 2, 1, 2, 3, 3},
                                         {"tall_tiles", 4, 1, 4, 2, 1},
                                         {"medium_tiles", 2, 2, 4, 3, 1},
                                         {"large_tiles", 2, 4, 8, 2, 2},
                                         {"wide_tiles", 1, 8, 8, 2, 2}}};

/// For product_warpgroups.cl.
constexpr std::array<Tiling, 2> warpgroup_tilings{
    {{"warpgroup_tiles", 1, 4, 16, 5, 1}, {"wide_warpgroup_tiles", 1, 8, 16, 6, 1}}};

class ProductLaunches {
 public:
  ProductLaunches(const Problem& problem, const Limits& limits)
      : problem_(problem), task_(problem), layer_(task_), limits_(limits) {}

  [[nodiscard]] Choices choices() const {
    Choices choices;
    // The tiled and strip kernels fill padding with stored values, so they need real 0 to have a code.
    const bool padding_is_storable = !task_.quantized() || task_.pads_with_a_code();
    if (task_.depthwise() && task_.groups % 4 == 0) offer_depthwise(choices, padding_is_storable);
    if (padding_is_storable && (task_.groups == 1 || task_.group_outputs >= 4)) offer_tilings(choices);
    if (task_.pointwise() && task_.groups == 1 && task_.rows() <= 16) {
      choices.push_back({"dot_products", [*this](Plan& plan) { dot_products(plan); }});
      // From nine rows on, tensor cores are faster, for the types that they take.
      if (!limits_.is_cpu && task_.rows() <= (task_.input.dtype == DataType::f32 ? 16 : 8))
        prefer(choices, "dot_products");
    }
    if (suits_tensor_rows()) offer_tensor_rows(choices);
    choices.push_back({"direct", [*this](Plan& plan) { direct(plan); }, false});
    return choices;
  }

 private:
  void offer_depthwise(Choices& choices, bool padding_is_storable) const {
    const std::size_t side = task_.y.taps;
    const bool has_strips = task_.x.taps == side && task_.y.dilation == 1 && task_.y.stride <= 2 && padding_is_storable;
    const auto strips = [*this](Plan& plan) { depthwise_strips(plan); };
    if (has_strips && side == 3) choices.push_back({"depthwise_3x3", strips});
    choices.push_back({"depthwise", [*this](Plan& plan) { depthwise(plan); }, false});
    if (has_strips && side == 5) {
      choices.push_back({"depthwise_5x5", strips});
      // It takes more registers than other vendors' GPUs have, and more than NVIDIA's if codes cannot use dp4a.
      if (has_byte_weights()) prefer(choices, "depthwise_5x5");
    }
  }

  /// On a GPU, prefers the largest tiling whose tiles are over half full and are enough to keep every compute unit
  /// busy.
  void offer_tilings(Choices& choices) const {
    for (const Tiling& tiling : tilings) {
      if (tiling.items() > limits_.group_size || tiling.local_bytes() > limits_.local_bytes) continue;
      if (tiling.warps_down == 1 && !suits_stream()) continue;
      choices.push_back({tiling.name, [*this, &tiling](Plan& plan) { tiled(plan, tiling); }});
      if (!limits_.is_cpu && is_over_half_full(tiling) && tiles(tiling) >= tiling.min_tiles * limits_.compute_units) {
        prefer(choices, tiling.name);
      }
    }
    if (limits_.nvidia_version != 90 || !has_byte_weights() || task_.input.dtype == DataType::f32) return;
    for (const Tiling& tiling : warpgroup_tilings) {
      choices.push_back(nvidia_only(tiling.name, [*this, &tiling](Plan& plan) { tiled(plan, tiling); }));
      // A short depth leaves the ring idle, and a wide tile has no other group on its multiprocessor to hide that.
      const bool wide = tiling.warps_across > 4;
      const bool deep = task_.depth() * size_of(task_.input.dtype) > (wide ? 16 : 1) * Tiling::slice_bytes;
      const bool enough = (wide ? 3 : 6) * tiles(tiling) >= 2 * limits_.compute_units;
      if (deep && enough && is_over_half_full(tiling)) prefer(choices, tiling.name);
    }
  }

  [[nodiscard]] bool is_over_half_full(const Tiling& tiling) const {
    return 2 * task_.rows() > tiling.rows() && task_.group_outputs > tiling.columns() / 64 * 32;
  }

  void offer_tensor_rows(Choices& choices) const {
    choices.push_back(nvidia_only("tensor_rows", [*this](Plan& plan) { tensor_rows(plan); }));
    const bool few_tiles = task_.rows() <= 64 || 3 * tiles(warpgroup_tilings[0]) < limits_.compute_units;
    // dot_products has more work-groups for a narrow layer.
    const bool wide = matrices() * task_.group_outputs >= warp_size * limits_.compute_units;
    if (task_.depth() >= 512 && few_tiles && (wide || task_.rows() > 8)) prefer(choices, "tensor_rows");
  }

  [[nodiscard]] bool suits_tensor_rows() const {
    return limits_.nvidia_version >= 80 && task_.quantized() && has_byte_weights() && task_.pointwise() &&
           task_.groups == 1;
  }

  /// Whether the layer can take product_stream.cl, without which a single row of warps is slow.
  [[nodiscard]] bool suits_stream() const { return suits_tensor_rows() && task_.depth() % packet_bytes == 0; }

  /// Whether to build the path for unaligned packets within one tap. Packets that span two taps are still loaded
  /// element by element, and a divergent warp pays for both paths. 8-bit loads are latency-bound, so for them the
  /// second path must be rarer.
  [[nodiscard]] bool is_ragged() const {
    const bool whole_packets = task_.group_inputs * size_of(task_.input.dtype) % packet_bytes == 0;
    return !whole_packets && task_.group_inputs >= (task_.quantized() ? 128 : 16);
  }

  [[nodiscard]] std::size_t matrices() const { return task_.weight_sets * task_.groups; }
  [[nodiscard]] std::size_t tiles(const Tiling& tiling) const {
    return matrices() * ceil_div(task_.rows(), tiling.rows()) * ceil_div(task_.group_outputs, tiling.columns());
  }

  static Defines defines_for(DataType type, bool clamps = true) {
    return Defines()
        .set("TYPE", type)
        .set("CLAMPS", clamps ? 1 : 0)
        .struct_size("Layer", sizeof(LayerArgument))
        .struct_size("OutputStage", output_stage_bytes);
  }
  [[nodiscard]] Defines defines() const {
    // Only PTX saturates for free, so elsewhere one program serves every clamp.
    const bool saturates = limits_.nvidia_version > 0 && is_byte_code(task_.output.dtype) &&
                           task_.code_clamp.highest - task_.code_clamp.lowest == UINT8_MAX;
    return defines_for(task_.input.dtype, !saturates);
  }

  /// Fills a new buffer by a kernel of product_pack.cl: now if the weights are constant, and otherwise on every run.
  Buffer pack(Plan& plan, std::string_view kernel, std::size_t entries, std::size_t entry_bytes,
              std::vector<Argument> arguments) const {
    const Buffer packed = plan.scratch(entries * entry_bytes);
    arguments.insert(arguments.end(), {entries, packed});
    // Both 8-bit types of input share a program.
    const DataType type = is_byte_code(task_.input.dtype) ? DataType::qasymm8 : task_.input.dtype;
    launch_items(plan, plan.kernel("product_pack.cl", kernel, defines_for(type)), entries, arguments);
    if (ops::has_constant_weights(problem_)) plan.hoist_last_launch(problem_);
    return packed;
  }

  /// The arguments that every kernel starts with, and then `own`.
  [[nodiscard]] std::vector<Argument> arguments(Plan& plan, std::initializer_list<Argument> own) const {
    // The largest bias that a sum can start from and not overflow; -1 if there is none.
    const auto bias_room = static_cast<std::int32_t>(std::max(INT32_MAX - task_.largest_sum(), -1.0));
    // A tile reads an output stage for each of its columns, even past the last channel, so the buffer has a tile's
    // worth of spare ones. The kernel does not read an input that is absent, so the weights stand in for it.
    const Buffer output_stages = pack(
        plan, "compute_stages", task_.weight_sets * task_.out_channels() + tilings.back().columns(), output_stage_bytes,
        {input(1), input(std::max<std::size_t>(task_.bias_input, 1)),
         input(std::max<std::size_t>(task_.scales_input, 1)), layer_, task_.bias_input, size_of(task_.bias_type) == 2,
         task_.scales_input, task_.input.qinfo.scale, task_.weights.qinfo.scale, task_.output.qinfo.scale, bias_room});
    std::vector<Argument> all{input(0), output(), layer_, output_stages};
    all.insert(all.end(), own);
    return all;
  }

  void direct(Plan& plan) const {
    launch_items(plan, plan.kernel("product_direct.cl", "direct", defines()), task_.output.elements(),
                 arguments(plan, {input(1)}));
  }

  void dot_products(Plan& plan) const {
    const std::size_t rows = task_.rows() == 1 ? 1 : round_up(task_.rows(), 2);
    const std::size_t packets = ceil_div(task_.depth() * size_of(task_.weights.dtype), packet_bytes);
    // More teams read the inputs less often, but leave fewer work-groups.
    const std::size_t filling = matrices() * task_.group_outputs / (4 * 4 * limits_.compute_units);
    const std::size_t wanted = std::clamp<std::size_t>(filling, rows > 4 ? 2 : 1, task_.quantized() ? 32 : 16);
    const std::size_t teams = std::bit_floor(std::min(wanted, ceil_div(limits_.group_size, 4)));
    Defines options = defines().set("ROWS", rows).set("TEAMS", teams).set("BYTE_WEIGHTS", has_byte_weights() ? 1 : 0);
    // Four groups of 128 work-items share a multiprocessor's registers, or three if the accumulators need more.
    if (limits_.nvidia_version > 0) options.limit_nvidia_registers(rows > 10 ? 168 : 128);
    const Entry entry = plan.kernel("product_dot.cl", "dot_products", options);
    const std::size_t group = std::max(plan.group_size(entry, 128), 4 * teams);
    const std::size_t columns = round_up(task_.group_outputs, 4 * teams);
    const Buffer weights =
        pack(plan, "pack_columns", matrices() * columns * 4 * packets, 4, {input(1), layer_, columns, packets, teams});
    const Local sums{std::min<std::size_t>(rows, 4) * 4 * (group + teams) * sizeof(float)};
    plan.launch(entry, matrices() * columns / (4 * teams), group, arguments(plan, {weights, sums}));
  }

  Buffer pack_taps(Plan& plan) const {
    return pack(plan, "pack_taps", task_.weights.elements(), 4, {input(1), layer_});
  }

  /// Whether PTX can multiply the weights as they are packed, with no correction for their offset.
  [[nodiscard]] bool has_byte_weights() const { return limits_.nvidia_version > 0 && layer_.weight_zero == 0; }

  [[nodiscard]] Entry depthwise_kernel(Plan& plan, std::string_view name, std::size_t side, std::size_t stride,
                                       std::size_t width) const {
    Defines options = defines().set("SIDE", side).set("STRIDE", stride).set("COLUMNS", width);
    options.set("SINGLE_ROUNDING", layer_.single_rounding).set("BYTE_WEIGHTS", has_byte_weights() ? 1 : 0);
    // A strided window of codes waits on its loads, so it gains more from six groups to a multiprocessor than from
    // registers.
    if (has_byte_weights() && task_.quantized() && side == 3 && stride == 2) options.limit_nvidia_registers(80);
    return plan.kernel("product_depthwise.cl", name, options);
  }

  void depthwise(Plan& plan) const {
    launch_items(plan, depthwise_kernel(plan, "depthwise", 3, 1, 1), task_.output.elements() / 4,
                 arguments(plan, {pack_taps(plan)}));
  }

  void depthwise_strips(Plan& plan) const {
    // Two columns of codes share the transposition of their taps.
    const std::size_t width =
        task_.quantized() && task_.x.taps == 3 && task_.x.stride == 1 && task_.x.dilation == 1 ? 2 : 1;
    // Tall strips reuse more input rows, but leave fewer work-items. Cut the image into enough strips to fill a GPU,
    // and to keep each near 48 rows or fewer. The height is a multiple of the outputs that a work-item has in flight.
    const std::size_t columns = task_.images * ceil_div(task_.x.out, width) * task_.groups / 4;
    const std::size_t wanted_items = limits_.is_cpu ? 1 : 2048 * limits_.compute_units;
    const std::size_t strips = std::max(ceil_div(wanted_items, columns), task_.y.out / 48);
    const std::size_t height = round_up(ceil_div(task_.y.out, strips), 4);
    launch_items(plan, depthwise_kernel(plan, "depthwise_strips", task_.y.taps, task_.y.stride, width),
                 columns * ceil_div(task_.y.out, height), arguments(plan, {pack_taps(plan), height}));
  }

  Buffer pack_tiles(Plan& plan, std::size_t warps_across, std::size_t slices, bool for_warpgroups = false) const {
    const std::size_t columns = round_up(task_.group_outputs, 32 * warps_across);
    return pack(plan, "pack_tiles", matrices() * columns * slices * Tiling::slice_bytes / 4, 4,
                {input(1), layer_, warps_across, slices, for_warpgroups});
  }

  void tensor_rows(Plan& plan) const {
    const std::size_t fragments = std::min<std::size_t>(std::bit_ceil(ceil_div(task_.rows(), 8)), 4);
    const std::size_t slices = ceil_div(task_.depth(), Tiling::slice_bytes);
    Defines options = defines().set("FRAGMENTS", fragments);
    options.limit_nvidia_registers(128);
    const Entry entry = plan.kernel("product_rows.cl", "multiply_rows", options);
    // As many teams as let all the groups run at once. A multiprocessor has registers for 16.
    const std::size_t groups = matrices() * ceil_div(task_.rows(), 8 * fragments) * ceil_div(task_.group_outputs, 32);
    const std::size_t teams = std::min({16 / ceil_div(groups, limits_.compute_units), slices / 4, 40 / fragments});
    const std::size_t group = plan.group_size(entry, std::max<std::size_t>(teams, 1) * warp_size);
    plan.launch(entry, groups, group,
                arguments(plan, {pack_tiles(plan, 1, slices), slices, Local{2 * fragments * packet_bytes * group}}));
  }

  void tiled(Plan& plan, const Tiling& tiling) const {
    const bool warpgroups = tiling.fragments == warpgroup_tilings[0].fragments;
    const bool streamed = !warpgroups && tiling.warps_down == 1 && plan.nvidia_version() > 0 && suits_stream();
    const std::size_t slices =
        round_up(ceil_div(task_.depth() * size_of(task_.weights.dtype), Tiling::slice_bytes), streamed ? 2 : 1);
    const Buffer weights = pack_tiles(plan, tiling.warps_across, slices, warpgroups);
    Defines options = defines().set("WARPS_DOWN", tiling.warps_down).set("WARPS_ACROSS", tiling.warps_across);
    options.set("FRAGMENTS", tiling.fragments).set("PIPELINE_DEPTH", tiling.pipeline_depth);
    options.set("RAGGED", is_ragged() ? 1 : 0);
    // Two groups of large_tiles, at 256 work-items each, must share the 65,536 registers of a multiprocessor.
    if (limits_.nvidia_version > 0) options.limit_nvidia_registers(warpgroups ? 255 : 128);
    options.set("STREAMED", streamed ? 1 : 0).set("WARPGROUPS", warpgroups ? 1 : 0);
    const Entry entry = plan.kernel("product_tiled.cl", "tiled", options);
    plan.launch(entry, tiles(tiling), tiling.items(), arguments(plan, {weights, slices}));
  }

  const Problem& problem_;
  ops::ProductTask task_;
  LayerArgument layer_;
  Limits limits_;
};

}  // namespace

Choices conv2d(const Problem& problem, const Limits& limits) {
  using enum DataType;
  const DataType type = problem.inputs[0].dtype;
  require_type(type, {f32, f16, bf16, qasymm8, qasymm8_signed});
  is_float(type) ? require_type(problem.inputs[1].dtype, {type})
                 : require_type(problem.inputs[1].dtype, {qasymm8, qasymm8_signed});
  require_type(problem.output.dtype, {type, is_float(type) ? f32 : s32});
  return ProductLaunches(problem, limits).choices();
}

Choices matmul(const Problem& problem, const Limits& limits) {
  const DataType type = problem.inputs[0].dtype;
  if (!is_float(type)) return conv2d(problem, limits);
  Choices choices = problem.inputs[1].dtype != type ? scaled_product(problem, limits) : conv2d(problem, limits);
  offer_tensor_products(choices, problem, limits);
  return choices;
}

}  // namespace opsweep::opencl
