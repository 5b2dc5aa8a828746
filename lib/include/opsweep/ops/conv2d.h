#pragma once

#include <opsweep/ops/requantize.h>

namespace opsweep {

/// A convolution of NHWC images with OHWI weights, where I is C / groups.
/// The inputs are `input` and `weights`, then `bias` if asked for, then `weight_scales` if `per_channel`.
struct Conv2d {
  static constexpr std::string_view op_name = "conv2d";

  std::array<int, 2> stride{1, 1};
  std::array<int, 2> dilation{1, 1};
  std::array<int, 4> padding{};
  int groups = 1;
  bool bias = false;
  bool per_channel = false;
  std::optional<std::array<float, 2>> clamp{};
  std::optional<Rounding> rounding{};
  std::optional<Quantization> out_qinfo{};

  void describe(auto& table) {
    table("stride", stride, "HEIGHT:WIDTH between windows");
    table("dilation", dilation, "HEIGHT:WIDTH between the taps of a window");
    table("padding", padding, "TOP:BOTTOM:LEFT:RIGHT, filled with real 0");
    table("groups", groups, "Independent sets of channels; as many as there are channels is depthwise");
    table("bias", bias, "Add the input `bias` to each pixel");
    table("per_channel", per_channel, "The input `weight_scales` has a scale for each output channel");
    table("clamp", clamp, "LOW:HIGH, in real values, for the result");
    table("rounding", rounding, "8-bit only: double (default) or single, as in requantize");
    table("out_qinfo", out_qinfo, "SCALE:OFFSET of an 8-bit output; by default the input's");
  }
};

}  // namespace opsweep
