// The value and the bound of each activation function.
#pragma once

#include <opsweep/ops/activation.h>

#include <numbers>

#include "reference/error_model.h"
#include "reference/subnormal.h"

namespace opsweep::reference {

/// 0 times an infinity is 0, as it is in each function's limit.
inline double times(double p, double q) { return p == 0 || q == 0 ? 0 : p * q; }

inline double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

class ActivationFormula {
 public:
  ActivationFormula(const Activation& op, const ErrorModel& model)
      : fn_(op.fn.value_or(identity)), a_(op.a.value_or(0)), b_(op.b.value_or(0)), model_(model) {}

  [[nodiscard]] double value(double x) const {
    if (std::isnan(x)) return x;
    switch (fn_) {
      case relu: return std::max(x, 0.0);
      case bounded_relu: return std::min(a_, std::max(x, 0.0));
      case lu_bounded_relu: return std::min(a_, std::max(x, b_));
      case leaky_relu: return x > 0 ? x : times(a_, x);
      case hard_swish: return times(x, std::clamp(x + 3, 0.0, 6.0)) / 6;
      case gelu: return times(x, std::erfc(-x / std::numbers::sqrt2)) / 2;
      case logistic: return sigmoid(x);
      case tanh: return a_ * std::tanh(times(b_, x));
      case soft_relu: return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
      case elu: return x > 0 ? x : a_ * std::expm1(x);
      case swish: return times(x, sigmoid(times(a_, x)));
      case linear: return times(a_, x) + b_;
      case abs: return std::abs(x);
      case square: return x * x;
      case sqrt: return std::sqrt(x);
      case gelu_tanh: return times(x, sigmoid(std::sqrt(8 / std::numbers::pi) * x * (1 + 0.044715 * x * x)));
      case erf: return std::erf(x);
      case exp: return std::exp(x);
      case identity: break;
    }
    return x;
  }

  [[nodiscard]] bool exact() const {
    return fn_ == relu || fn_ == bounded_relu || fn_ == lu_bounded_relu || fn_ == abs || fn_ == identity;
  }

  /// For the result r at x.
  [[nodiscard]] double bound(double x, double r) const {
    if (!std::isfinite(x)) return model_.formula * std::abs(r) + approximation_error(std::copysign(1, x), std::abs(r));
    const double flushing = flushed(x) == x ? 0 : std::abs(r - value(0));
    return arithmetic_error(x, std::abs(r)) + approximation_error(x, std::abs(r)) + flushing;
  }

  /// A dequantized input, or the product in linear, may overflow where the result does not.
  [[nodiscard]] bool judged(double x, double r) const {
    if (!std::isfinite(x)) return model_.judges_special();
    if (fn_ == sqrt && x < 0 && flushed(x) == 0) return false;  // NaN, or 0 if it is flushed.
    if (fn_ == linear && std::abs(a_ * x) > model_.largest && std::abs(r) <= model_.largest) return false;
    return std::abs(x) <= model_.largest;
  }

 private:
  using enum ActivationFunction;

  [[nodiscard]] double arithmetic_error(double x, double size) const {
    // exp turns the rounding of its argument t into a relative error, which shows where the result is as small as exp.
    const auto through_exp = [&](double t) { return (model_.formula + 4 * model_.rounding * std::max(t, 0.0)) * size; };
    switch (fn_) {
      case logistic:
      case soft_relu: return through_exp(-x);
      // The logistic factor may be flushed before it meets x. Emitter adds one floor itself.
      case swish: return through_exp(-a_ * x) + model_.floor * (4 * std::max(1.0, std::abs(x)) - 1);
      case exp: return std::isfinite(size) ? through_exp(std::min(std::abs(x), 1000.0)) : 0;
      case gelu:
      case gelu_tanh:
      case hard_swish: return model_.formula * std::abs(x);
      case linear: return model_.formula * (std::abs(a_ * x) + std::abs(b_));
      default: return model_.formula * size;
    }
  }

  /// The declared error of exp, tanh or the logistic function, times what the formula multiplies that by.
  [[nodiscard]] double approximation_error(double x, double size) const {
    if (model_.arithmetic.functions == Arithmetic::Functions{} || !std::isfinite(size)) return 0;
    const auto scaled_by = [&](double factor) {
      return factor == 0 ? 0 : factor * model_.approximation(size / factor);
    };
    switch (fn_) {
      case logistic:
      case erf:
      case exp:
      case soft_relu: return scaled_by(1);
      case tanh: return scaled_by(std::abs(a_));
      case swish: return scaled_by(std::abs(x));
      case gelu_tanh:
      case gelu: return scaled_by(std::max(1.0, std::abs(x)));
      case elu: return x > 0 ? 0 : std::abs(a_) * model_.approximation(std::exp(x));
      default: return 0;
    }
  }

  ActivationFunction fn_;
  double a_;
  double b_;
  const ErrorModel& model_;
};

}  // namespace opsweep::reference
