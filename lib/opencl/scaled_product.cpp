// Launches cl_kernels/scaled_product.cl, after the kernels of scaled_prepare.cl that lay out its factors.
// scaled_layer.cl defines the terms. The variants:
//   one_row, few_rows, many_rows  the rows that share each unpacked weight
//   int8_NAME                     the same on quantized activations, where the caller allows operands=int8
#include "opencl/scaled_product.h"

#include "opencl/word.h"
#include "ops/product.h"
#include "ops/weight_blocks.h"

namespace opsweep::opencl {
namespace {

/// `ScaledLayer` in scaled_layer.cl.
struct ScaledLayerArgument {
  ScaledLayerArgument(const ops::ProductTask& task, std::size_t panel)
      : sets(word(task.weight_sets)),
        rows(word(task.rows())),
        depth(word(task.depth())),
        columns(word(task.out_channels())),
        slices(word(ceil_div(task.depth(), ops::slice_elements))),
        panels(word(ceil_div(task.out_channels(), panel))),
        groups(word(task.scale_group > 0 ? ceil_div(slices * ops::slice_elements, task.scale_group) : 1)),
        group_shift(task.scale_group > 0 ? word(static_cast<std::size_t>(std::countr_zero(task.scale_group))) : 31),
        input_type(word(kernel_constant(task.input.dtype))),
        output_type(word(kernel_constant(task.output.dtype))),
        has_bias(word(task.bias_input)),
        bias_type(word(kernel_constant(task.bias_type))),
        clamp(task.clamp) {}

  std::uint32_t sets, rows, depth, columns, slices, panels, groups, group_shift, input_type, output_type, has_bias,
      bias_type;
  std::array<float, 2> clamp;
};

/// `StoredWeights` in scaled_prepare.cl.
struct StoredWeightsArgument {
  std::uint32_t slices, words, first_word_byte, short_bytes, short_byte, row_bytes, strided_bytes, has_nibble_pairs,
      panel;
};

/// The size of `QuantizedSlice` in scaled_layer.cl.
constexpr std::size_t quantized_slice_bytes = 48;

class ScaledLaunches {
 public:
  ScaledLaunches(const Problem& problem, const Limits& limits)
      : problem_(problem),
        limits_(limits),
        task_(problem),
        block_(ops::block_words(task_.weights.dtype)),
        panel_(std::min(warp_size, limits.group_size)),
        layer_(task_, panel_) {}

  /// `int8_block` is 0 for activations that stay floats.
  void launch(Plan& plan, std::size_t rows, std::size_t int8_block) const {
    const Buffer weights = pack_blocks(plan);
    const Buffer groups = task_.scales_input != 0 ? pack_groups(plan) : Buffer{};
    const Buffer activations = convert_activations(plan, int8_block);
    Defines defines = with_struct_sizes(weight_format_defines(task_.weights.dtype, task_.scale_group, panel_));
    const Entry entry = plan.kernel("scaled_product.cl", "multiply_panels",
                                    defines.set("ROWS", rows).set("QUANTIZED", int8_block > 0 ? 1 : 0));
    const std::size_t tiles = task_.weight_sets * layer_.panels * ceil_div(task_.rows(), rows);
    // Enough teams to fill a GPU with 64 warps on each compute unit, if the depth and the registers allow.
    const std::size_t filling = std::bit_ceil(ceil_div(64 * limits_.compute_units, tiles));
    const std::size_t teams =
        std::min({filling, std::bit_floor(layer_.slices / block_.slices), std::size_t{rows == 1 ? 16U : 8U}});
    const std::size_t group =
        std::max(plan.group_size(entry, panel_ * (limits_.is_cpu ? 1 : std::max<std::size_t>(teams, 2))), panel_);
    plan.launch(entry, tiles, group,
                {output(), input(task_.bias_input), layer_, activations, weights, groups, Local{4 * rows * group}});
  }

 private:
  static Defines with_struct_sizes(Defines defines) {
    return defines.struct_size("ScaledLayer", sizeof(ScaledLayerArgument))
        .struct_size("QuantizedSlice", quantized_slice_bytes);
  }

  /// Fills a new buffer by a kernel of scaled_prepare.cl, with a work-item for each of `count` outputs.
  static Buffer prepare(Plan& plan, std::string_view kernel, std::size_t count, std::size_t bytes,
                        std::vector<Argument> arguments) {
    const Buffer filled = plan.scratch(bytes);
    arguments.insert(arguments.end(), {count, filled});
    const Defines defines = with_struct_sizes({}).struct_size("StoredWeights", sizeof(StoredWeightsArgument));
    launch_items(plan, plan.kernel("scaled_prepare.cl", kernel, defines), count, arguments);
    return filled;
  }

  /// The same, but only once if the weights are constant.
  Buffer pack(Plan& plan, std::string_view kernel, std::size_t count, std::size_t bytes,
              std::vector<Argument> arguments) const {
    const Buffer packed = prepare(plan, kernel, count, bytes, std::move(arguments));
    if (ops::has_constant_weights(problem_)) plan.hoist_last_launch(problem_);
    return packed;
  }

  Buffer pack_blocks(Plan& plan) const {
    const TensorInfo& weights = task_.weights;
    const StoredWeightsArgument stored{word(block_.slices),
                                       word(block_.words),
                                       word(block_.first_word_byte),
                                       word(block_.short_bytes),
                                       word(block_.short_byte),
                                       word(weights.bytes() / task_.weight_sets / task_.out_channels()),
                                       word(task_.depth_major ? size_of(weights.dtype) : 0),
                                       weights.dtype == DataType::uint4 ? 1U : 0U,
                                       word(panel_)};
    const std::size_t blocks = task_.weight_sets * layer_.panels * panel_ * (layer_.slices / block_.slices);
    const std::size_t shorts = block_.short_bytes > 0 ? 1 : 0;
    return pack(plan, "pack_blocks", blocks * (block_.words + shorts), blocks * (4 * block_.words + 2 * shorts),
                {input(1), layer_, stored});
  }

  Buffer pack_groups(Plan& plan) const {
    const bool grouped = task_.scale_group > 0;
    const std::size_t count = layer_.panels * panel_ * layer_.groups;
    return pack(plan, "pack_groups", count, 2 * sizeof(float) * count,
                {input(task_.scales_input), input(std::max(task_.offsets_input, task_.scales_input)), layer_, panel_,
                 grouped ? ceil_div(task_.depth(), task_.scale_group) : 1, task_.offsets_input,
                 grouped ? 8 : task_.weights.qinfo.offset});
  }

  Buffer convert_activations(Plan& plan, std::size_t int8_block) const {
    const std::size_t slices = task_.weight_sets * task_.rows() * layer_.slices;
    if (int8_block > 0)
      return prepare(plan, "quantize_rows", slices, slices * quantized_slice_bytes,
                     {input(0), layer_, int8_block / ops::slice_elements});
    const std::size_t count = slices * ops::slice_elements;
    return prepare(plan, "widen_rows", count, count * sizeof(float), {input(0), layer_});
  }

  const Problem& problem_;
  Limits limits_;
  ops::ProductTask task_;
  ops::BlockWords block_;
  std::size_t panel_;
  ScaledLayerArgument layer_;
};

}  // namespace

Defines weight_format_defines(DataType type, std::size_t scale_group, std::size_t panel) {
  const ops::BlockWords block = ops::block_words(type);
  Defines defines =
      Defines().set("FORMAT", type).set("SLICES", block.slices).set("WORDS", block.words).set("PANEL", panel);
  defines.set("SHORT_BYTES", block.short_bytes)
      .set("FIRST_WORD_BYTE", block.first_word_byte)
      .set("SHORT_BYTE", block.short_byte);
  return defines.set("RUN", type == DataType::q6_k || scale_group == 16 ? 16 : 32);
}

Choices scaled_product(const Problem& problem, const Limits& limits) {
  const ops::ProductTask task(problem);
  require_float(task.input.dtype);
  const ScaledLaunches launches(problem, limits);
  std::array<std::pair<std::string, std::size_t>, 3> forms{{{"few_rows", 4}, {"one_row", 1}, {"many_rows", 16}}};
  // A CPU gains little by the others, and takes seconds to compile each.
  if (!limits.is_cpu) std::swap(forms[0], forms.at(task.rows() == 1 ? 1 : task.rows() > 8 ? 2 : 0));
  Choices choices;
  const auto offer = [&](const std::string& prefix, std::size_t int8_block, const Arithmetic& needed) {
    for (const auto& [name, rows] : forms)
      choices.push_back({prefix + name, [=](Plan& plan) { launches.launch(plan, rows, int8_block); }, true, needed});
  };
  if (const std::size_t block = ops::int8_activation_block(problem); block > 0 && task.has_scaled_weights())
    offer("int8_", block, {.operands = Arithmetic::Operands::int8, .int8_block = problem.allowed.int8_block});
  offer("", 0, {});
  return choices;
}

}  // namespace opsweep::opencl
