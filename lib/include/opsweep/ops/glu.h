#pragma once

#include <opsweep/operation.h>

namespace opsweep {

enum class GateFunction { swish, gelu, gelu_tanh, relu };

constexpr std::array<std::string_view, 4> choice_names(GateFunction /*tag*/) {
  return {"swish", "gelu", "gelu_tanh", "relu"};
}

/// fn(gate) * input, for `input` and `gate` of one shape and type.
struct Glu {
  static constexpr std::string_view op_name = "glu";

  std::optional<GateFunction> fn{};

  void describe(auto& table) { table("fn", fn, "The function of the gate"); }
};

}  // namespace opsweep
