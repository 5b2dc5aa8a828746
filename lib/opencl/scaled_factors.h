// Lays out the factors of a matmul in panels and slices, by the kernels of cl_kernels/scaled_prepare.cl.
// scaled_layer.cl defines the terms.
#pragma once

#include "opencl/plan.h"
#include "opencl/word.h"
#include "ops/product.h"
#include "ops/weight_blocks.h"

namespace opsweep::opencl {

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

/// The size of `QuantizedSlice` in scaled_layer.cl.
inline constexpr std::size_t quantized_slice_bytes = 48;

class ScaledFactors {
 public:
  ScaledFactors(const Problem& problem, const Limits& limits);

  /// Whether the groups of uint4 or int8 have other offsets than their type's usual one.
  [[nodiscard]] bool has_offsets() const;
  /// The build options of scaled_panels.cl.
  [[nodiscard]] Defines defines() const;
  /// Packs the weights, and gives the arguments that every kernel starts with. Tensor cores take them in `quads`.
  std::vector<Argument> common_arguments(Plan& plan, bool quads) const;
  /// As floats, or as QuantizedSlices if `int8_block` is not 0.
  Buffer convert_activations(Plan& plan, std::size_t int8_block) const;

  ops::ProductTask task;
  ops::BlockWords block;
  std::size_t panel;
  ScaledLayerArgument layer;

 private:
  Buffer pack(Plan& plan, std::string_view kernel, std::size_t count, std::size_t bytes,
              std::vector<Argument> arguments) const;
  Buffer pack_blocks(Plan& plan, bool quads) const;
  Buffer pack_groups(Plan& plan) const;

  const Problem& problem_;
};

/// The build options of cl_kernels/weight_formats.cl. A `panel` of 0 reads blocks as they are stored.
Defines weight_format_defines(DataType type, std::size_t scale_group, std::size_t panel);

}  // namespace opsweep::opencl
