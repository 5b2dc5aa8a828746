#include "opencl/scaled_factors.h"

namespace opsweep::opencl {
namespace {

/// `StoredWeights` in scaled_prepare.cl.
struct StoredWeightsArgument {
  std::uint32_t slices, words, first_word_byte, short_bytes, short_byte, row_bytes, strided_bytes, has_nibble_pairs,
      panel, quads_begin, quads_end;
};

Defines with_struct_sizes(Defines defines) {
  return defines.struct_size("ScaledLayer", sizeof(ScaledLayerArgument))
      .struct_size("QuantizedSlice", quantized_slice_bytes);
}

/// Fills a new buffer by a kernel of scaled_prepare.cl, with a work-item for each of `count` outputs.
Buffer lay_out(Plan& plan, std::string_view kernel, std::size_t count, std::size_t bytes,
               std::vector<Argument> arguments) {
  const Buffer filled = plan.scratch(bytes);
  arguments.insert(arguments.end(), {count, filled});
  const Defines defines = with_struct_sizes({}).struct_size("StoredWeights", sizeof(StoredWeightsArgument));
  launch_items(plan, plan.kernel("scaled_prepare.cl", kernel, defines), count, arguments);
  return filled;
}

}  // namespace

ScaledFactors::ScaledFactors(const Problem& problem, const Limits& limits)
    : task(problem),
      block(ops::block_words(task.weights.dtype)),
      panel(std::min(warp_size, limits.group_size)),
      layer(task, panel),
      problem_(problem) {}

bool ScaledFactors::has_offsets() const {
  return task.offsets_input != 0 || (is_byte_code(task.weights.dtype) && task.weights.qinfo.offset != 0);
}

Defines ScaledFactors::defines() const {
  return with_struct_sizes(weight_format_defines(task.weights.dtype, task.scale_group, panel))
      .set("OFFSETS", has_offsets() ? 1 : 0);
}

std::vector<Argument> ScaledFactors::common_arguments(Plan& plan, bool quads) const {
  return {output(), input(task.bias_input), layer, pack_blocks(plan, quads),
          task.scales_input != 0 ? pack_groups(plan) : Buffer{}};
}

Buffer ScaledFactors::convert_activations(Plan& plan, std::size_t int8_block) const {
  const std::size_t slices = task.weight_sets * task.rows() * layer.slices;
  if (int8_block > 0)
    return lay_out(plan, "quantize_rows", slices, slices * quantized_slice_bytes,
                   {input(0), layer, int8_block / ops::slice_elements});
  const std::size_t count = slices * ops::slice_elements;
  return lay_out(plan, "widen_rows", count, count * sizeof(float), {input(0), layer});
}

/// As lay_out, but only once if the weights are constant.
Buffer ScaledFactors::pack(Plan& plan, std::string_view kernel, std::size_t count, std::size_t bytes,
                           std::vector<Argument> arguments) const {
  const Buffer packed = lay_out(plan, kernel, count, bytes, std::move(arguments));
  if (ops::has_constant_weights(problem_)) plan.hoist_last_launch(problem_);
  return packed;
}

Buffer ScaledFactors::pack_blocks(Plan& plan, bool quads) const {
  const TensorInfo& weights = task.weights;
  // A packet of scales stays with its column. It is the first of q4_k and q5_k, and the last of q6_k.
  const bool scales_last = weights.dtype == DataType::q6_k;
  const std::size_t codes_begin = block.slices > 1 && !scales_last ? 4 : 0;
  const std::size_t codes_end = block.words - (scales_last ? 4 : 0);
  const StoredWeightsArgument stored{word(block.slices),
                                     word(block.words),
                                     word(block.first_word_byte),
                                     word(block.short_bytes),
                                     word(block.short_byte),
                                     word(weights.bytes() / task.weight_sets / task.out_channels()),
                                     word(task.depth_major ? size_of(weights.dtype) : 0),
                                     weights.dtype == DataType::uint4 ? 1U : 0U,
                                     word(panel),
                                     word(codes_begin),
                                     word(quads ? codes_end : 0)};
  const std::size_t blocks = task.weight_sets * layer.panels * panel * (layer.slices / block.slices);
  const std::size_t shorts = block.short_bytes > 0 ? 1 : 0;
  return pack(plan, "pack_blocks", blocks * (block.words + shorts), blocks * (4 * block.words + 2 * shorts),
              {input(1), layer, stored});
}

Buffer ScaledFactors::pack_groups(Plan& plan) const {
  const bool grouped = task.scale_group > 0;
  const std::size_t count = layer.panels * panel * layer.groups;
  const std::size_t fields = has_offsets() ? 2 : 1;
  return pack(
      plan, "pack_groups", count, fields * sizeof(float) * count,
      {input(task.scales_input), input(std::max(task.offsets_input, task.scales_input)), layer, panel,
       grouped ? ceil_div(task.depth(), task.scale_group) : 1, task.offsets_input, task.weights.qinfo.offset, fields});
}

Defines weight_format_defines(DataType type, std::size_t scale_group, std::size_t panel) {
  const ops::BlockWords block = ops::block_words(type);
  Defines defines =
      Defines().set("FORMAT", type).set("SLICES", block.slices).set("WORDS", block.words).set("PANEL", panel);
  defines.set("SHORT_BYTES", block.short_bytes)
      .set("FIRST_WORD_BYTE", block.first_word_byte)
      .set("SHORT_BYTE", block.short_byte);
  return defines.set("RUN", type == DataType::q6_k || scale_group == 16 ? 16 : 32);
}

}  // namespace opsweep::opencl
