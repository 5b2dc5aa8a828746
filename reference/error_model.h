// The sizes that every bound is built from. docs/bounds.md derives them.
#pragma once

#include <opsweep/reference.h>

#include <algorithm>

namespace opsweep::reference {

/// Relative errors of a sound implementation, under one tolerance and arithmetic, and for one output type.
class ErrorModel {
 public:
  ErrorModel(Tolerance tolerance, DataType output, const Arithmetic& declared = {})
      : arithmetic(declared), strict_(tolerance == Tolerance::strict) {
    if (strict_) return;
    if (!is_float(output)) {
      extra_steps = 1;
    } else if (tolerance == Tolerance::half && output == DataType::f16) {
      in_half_ = true;
      rounding = 0x1p-11;
      formula = 8 * rounding;
      floor = 0x1p-14;
      largest = 65504;
    } else {
      rounding *= relaxation;
      formula *= relaxation;
      floor *= relaxation;
      blocked_sum_ *= relaxation;
      widening = relaxation;
    }
  }

  double rounding = 6e-8;           ///< One rounding: 2^-24.
  double formula = 1e-6;            ///< A short formula with a library function or two in it.
  double floor = 1.2e-38;           ///< Absolute: a flushed subnormal. Emitter adds it.
  double largest = 0x1.fffffep127;  ///< The largest finite intermediate.
  double widening = 1;              ///< What the tolerance multiplies other errors by. The sizes above have it already.
  double extra_steps = 0;           ///< For a code. Emitter adds them.
  Arithmetic arithmetic;

  /// Of a sum of `terms` values, relative to the sum of their magnitudes.
  [[nodiscard]] double sum(std::size_t terms) const {
    const auto count = static_cast<double>(terms);
    // A half-precision chain of thousands of terms has no bound worth the name, so chains stop at 256.
    if (in_half_) return formula + std::min(count, 256.0) * rounding;
    return strict_ ? blocked_sum_ : std::max(blocked_sum_, count * 6e-8);
  }

  /// What the declared `functions` add to exp, tanh, logistic or gelu, whose value is `size`.
  [[nodiscard]] double approximation(double size) const {
    return widening * (arithmetic.functions.relative * size + arithmetic.functions.absolute);
  }

  /// Whether results of non-finite inputs and of int32 overflow are judged.
  [[nodiscard]] bool judges_special() const { return strict_ && arithmetic.special == Arithmetic::Special::judged; }
  [[nodiscard]] bool strict() const { return strict_; }
  /// Whether the tolerance lets all arithmetic be in f16.
  [[nodiscard]] bool in_half() const { return in_half_; }

 private:
  static constexpr double relaxation = 16;
  double blocked_sum_ = 1e-5;
  bool strict_;
  bool in_half_ = false;
};

}  // namespace opsweep::reference
