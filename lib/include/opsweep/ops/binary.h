#pragma once

#include <opsweep/operation.h>

namespace opsweep {

enum class BinaryFunction { add, sub, mul };

constexpr std::array<std::string_view, 3> choice_names(BinaryFunction /*tag*/) { return {"add", "sub", "mul"}; }

/// The sum, difference or product of `input` and `other`, which are of one type and broadcast as in NumPy.
struct Binary {
  static constexpr std::string_view op_name = "binary";

  std::optional<BinaryFunction> fn{};
  std::optional<std::array<float, 2>> clamp{};
  std::optional<Quantization> out_qinfo{};

  void describe(auto& table) {
    table("fn", fn, "The function");
    table("clamp", clamp, "LOW:HIGH for the result, in real values; none by default");
    table("out_qinfo", out_qinfo, "SCALE:OFFSET of the output; by default the input's");
  }
};

}  // namespace opsweep
