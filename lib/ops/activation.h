#pragma once

#include <opsweep/ops/activation.h>

#include "ops/codes.h"
#include "ops/definition.h"

namespace opsweep::ops {

/// What kernels compute. cl_kernels/activation.cl has the same order.
enum class ActivationForm {
  clamp,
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
  gelu_tanh,
  erf,
  exp
};

inline constexpr std::size_t activation_form_count = static_cast<std::size_t>(ActivationForm::exp) + 1;

/// An activation, as its kernels see it. No factor that meets x is 0, so an infinity never makes a NaN.
struct ActivationTask {
  /// The problem is an activation, or a glu, whose task is the function of its gate.
  explicit ActivationTask(const Problem& problem);

  ActivationForm form = ActivationForm::clamp;
  float a = 0;  ///< For a clamp, the upper bound.
  float b = 0;  ///< For a clamp, the lower bound.
  /// The factor on x that gives the power of 2 in swish and tanh: -a log2 e, and 2 b log2 e.
  float rate = 0;
  /// Their product is the reciprocal of the output's scale, which a single float may not hold.
  std::array<float, 2> to_steps{1, 1};

  /// The whole function, for 8-bit types.
  [[nodiscard]] ByteTable table(const Problem& problem) const;
};

}  // namespace opsweep::ops
