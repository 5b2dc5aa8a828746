#pragma once

#include <opsweep/operation.h>

namespace opsweep {

enum class ActivationFunction {
  relu,
  bounded_relu,
  lu_bounded_relu,
  leaky_relu,
  hard_swish,
  gelu,
  logistic,
  tanh,
  soft_relu,
  elu,
  swish,
  linear,
  abs,
  square,
  sqrt,
  identity,
  gelu_tanh,
  erf,
  exp
};

constexpr std::array<std::string_view, 19> choice_names(ActivationFunction /*tag*/) {
  return {"relu",       "bounded_relu", "lu_bounded_relu",
          "leaky_relu", "hard_swish",   "gelu",
          "logistic",   "tanh",         "soft_relu",
          "elu",        "swish",        "linear",
          "abs",        "square",       "sqrt",
          "identity",   "gelu_tanh",    "erf",
          "exp"};
}

/// One function of each element.
struct Activation {
  static constexpr std::string_view op_name = "activation";

  std::optional<ActivationFunction> fn{};
  std::optional<float> a{};
  std::optional<float> b{};
  bool in_place = false;
  std::optional<Quantization> out_qinfo{};

  void describe(auto& table) {
    table("fn", fn, "The function");
    table("a", a, "The upper bound of the bounded relus; the factor of leaky_relu, tanh, elu, swish and linear");
    table("b", b, "The lower bound of lu_bounded_relu; the inner factor of tanh; the constant of linear");
    table("in_place", in_place, "The output is the input's memory");
    table("out_qinfo", out_qinfo, "Fixed for logistic and tanh; otherwise the input's by default");
  }
};

}  // namespace opsweep
