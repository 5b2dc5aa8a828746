#pragma once

#include <opsweep/operation.h>

namespace opsweep {

/// w x / sqrt(mean x^2 + epsilon) along a line. The inputs are `input`, then `weights` if `weighted`.
struct RmsNorm {
  static constexpr std::string_view op_name = "rms_norm";

  int axis = -1;
  float epsilon = 1e-5F;
  bool weighted = false;

  void describe(auto& table) {
    table("axis", axis, "A line is every dimension from this one to the last");
    table("epsilon", epsilon, "Added to the mean square, under the root");
    table("weighted", weighted, "Multiply each line by the input `weights`");
  }
};

/// w (x - mean) / sqrt(variance + epsilon) + bias along a line. The variance divides by the line's length.
/// The inputs are `input`, then `weights` if `weighted`, then `bias` if asked for.
struct LayerNorm {
  static constexpr std::string_view op_name = "layer_norm";

  int axis = -1;
  float epsilon = 1e-5F;
  bool weighted = false;
  bool bias = false;

  void describe(auto& table) {
    table("axis", axis, "A line is every dimension from this one to the last");
    table("epsilon", epsilon, "Added to the variance, under the root");
    table("weighted", weighted, "Multiply each line by the input `weights`");
    table("bias", bias, "Add the input `bias` to each line");
  }
};

}  // namespace opsweep
