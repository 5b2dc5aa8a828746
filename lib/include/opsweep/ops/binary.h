#pragma once

#include <opsweep/operation.h>

namespace opsweep {

enum class BinaryFunction { add, sub, mul, div };

constexpr std::array<std::string_view, 4> choice_names(BinaryFunction /*tag*/) { return {"add", "sub", "mul", "div"}; }

/// The sum, difference, product or quotient of `input` and `other`, which are of one type and broadcast as in NumPy.
struct Binary {
  static constexpr std::string_view op_name = "binary";

  std::optional<BinaryFunction> fn{};
  std::optional<std::array<float, 2>> clamp{};
  std::optional<Quantization> out_qinfo{};
  bool in_place = false;

  void describe(auto& table) {
    table("fn", fn, "The function");
    table("clamp", clamp, "LOW:HIGH for the result, in real values; none by default");
    table("out_qinfo", out_qinfo, "SCALE:OFFSET of the output; by default the input's");
    table("in_place", in_place, "The output is the memory of `input`, which must have its shape");
  }
};

}  // namespace opsweep
