#pragma once

#include <opsweep/operation.h>

namespace opsweep {

/// saturate(round(x / scale) + offset), with halves to even.
/// With `per_channel`, the inputs `scales` and `offsets` follow `input`, and the output is described as 1:0.
struct Quantize {
  static constexpr std::string_view op_name = "quantize";

  std::optional<DataType> out_dtype{};
  std::optional<Quantization> out_qinfo{};
  bool per_channel = false;
  std::optional<int> axis{};

  void describe(auto& table) {
    table("out_dtype", out_dtype, "Any quantized type");
    table("out_qinfo", out_qinfo, "SCALE:OFFSET of the output; by default that of a quantized input");
    table("per_channel", per_channel, "The inputs `scales` and `offsets` replace out_qinfo");
    table("axis", axis, "The axis of the channels; -1 by default");
  }
};

/// (code - offset) * scale.
/// With `per_channel`, the inputs `scales` and `offsets` follow `input`, whose own quantization is not read.
struct Dequantize {
  static constexpr std::string_view op_name = "dequantize";

  DataType out_dtype = DataType::f32;
  bool per_channel = false;
  std::optional<int> axis{};

  void describe(auto& table) {
    table("out_dtype", out_dtype, "f32 or f16");
    table("per_channel", per_channel, "The inputs `scales` and `offsets` replace qinfo");
    table("axis", axis, "The axis of the channels; -1 by default");
  }
};

}  // namespace opsweep
