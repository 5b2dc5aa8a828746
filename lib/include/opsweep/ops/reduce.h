#pragma once

#include <opsweep/operation.h>

namespace opsweep {

enum class ReduceFunction { sum, mean, sum_square, prod, min, max, argmin, argmax };

constexpr std::array<std::string_view, 8> choice_names(ReduceFunction /*tag*/) {
  return {"sum", "mean", "sum_square", "prod", "min", "max", "argmin", "argmax"};
}

/// A sum, mean, product, extreme or its index, over any set of axes. `fn` and `axes` are required.
struct Reduce {
  static constexpr std::string_view op_name = "reduce";

  std::optional<ReduceFunction> fn{};
  std::optional<std::vector<int>> axes{};
  bool keep_dims = false;
  std::optional<Quantization> out_qinfo{};

  void describe(auto& table) {
    table("fn", fn, "The reduction");
    table("axes", axes, "The axes to reduce, such as 1:2; one for argmin and argmax");
    table("keep_dims", keep_dims, "Reduced axes stay, with a size of 1");
    table("out_qinfo", out_qinfo, "SCALE:OFFSET of a quantized output; the input's by default");
  }
};

}  // namespace opsweep
