#pragma once

#include <opsweep/operation.h>

namespace opsweep {

enum class SoftmaxMath { real, fixed_point };

constexpr std::array<std::string_view, 2> choice_names(SoftmaxMath /*tag*/) { return {"real", "fixed_point"}; }

/// exp z / sum exp z along a line, with z = beta (x - max x).
struct Softmax {
  static constexpr std::string_view op_name = "softmax";

  int axis = -1;
  float beta = 1;
  bool flatten = false;
  std::optional<SoftmaxMath> math{};
  std::optional<Quantization> out_qinfo{};

  void describe(auto& table) {
    table("axis", axis, "The axis that a line runs along");
    table("beta", beta, "A positive factor on the inputs");
    table("flatten", flatten, "A line is every dimension from axis to the last");
    table("math", math, "8-bit only: real (default), or TFLite's integer-only form");
    table("out_qinfo", out_qinfo, "1/256:0 for qasymm8, 1/256:-128 for qasymm8_signed");
  }
};

/// z - ln sum exp z along a line, with z = beta (x - max x).
struct LogSoftmax {
  static constexpr std::string_view op_name = "log_softmax";

  int axis = -1;
  float beta = 1;
  bool flatten = false;
  std::optional<Quantization> out_qinfo{};

  void describe(auto& table) {
    table("axis", axis, "The axis that a line runs along");
    table("beta", beta, "A positive factor on the inputs");
    table("flatten", flatten, "A line is every dimension from axis to the last");
    table("out_qinfo", out_qinfo, "1/16:255 (default) or 1/256:0 for qasymm8, 1/16:127 for qasymm8_signed");
  }
};

}  // namespace opsweep
