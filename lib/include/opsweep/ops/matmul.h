#pragma once

#include <opsweep/ops/requantize.h>

namespace opsweep {

/// [..., M, K] x [K, N], or x [..., K, N] with the same leading dimensions.
/// The inputs are `input` and `weights`, then `bias` if asked for, then `weight_scales` if `per_channel` or the weights
/// are uint4, then `weight_offsets` if asked for.
struct Matmul {
  static constexpr std::string_view op_name = "matmul";

  bool transpose_weights = false;
  bool bias = false;
  bool per_channel = false;
  std::optional<std::array<float, 2>> clamp{};
  std::optional<Rounding> rounding{};
  std::optional<DataType> out_dtype{};
  std::optional<Quantization> out_qinfo{};
  std::optional<int> group{};
  bool weight_offsets = false;

  void describe(auto& table) {
    table("transpose_weights", transpose_weights, "The weights are stored as [..., N, K]");
    table("bias", bias, "Add the input `bias` to each row");
    table("per_channel", per_channel, "The input `weight_scales` has a scale for each column");
    table("clamp", clamp, "LOW:HIGH, in real values, for the result");
    table("rounding", rounding, "8-bit outputs only: double (default) or single, as in requantize");
    table("out_dtype", out_dtype, "The input's type (default); f32 for floats; s32 for the exact sum of codes");
    table("out_qinfo", out_qinfo, "SCALE:OFFSET of an 8-bit output; by default the input's");
    table("group", group, "uint4 only: the elements that share a scale, a power of two from 16; 32 by default");
    table("weight_offsets", weight_offsets,
          "uint4 only: the input `weight_offsets` has each group's offset, in place of 8");
  }
};

}  // namespace opsweep
