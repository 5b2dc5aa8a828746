// What a kernel is allowed beyond float32 arithmetic and opsweep's own conventions. docs/arithmetic.md has the
// bounds under each value.
//
//   judge(Matmul{}, infos, data, output, {.arithmetic = parse_arithmetic("operands=bf16")});
#pragma once

#include <opsweep/error.h>

#include <cstddef>
#include <string>
#include <string_view>

namespace opsweep {

/// The first value of each enum is its default.
struct Arithmetic {
  /// What the float factors of a product are rounded to. `int8` concerns the activations alone.
  enum class Operands { exact, tf32, f16, bf16, int8 };
  /// The accumulator. `transformed` is Winograd's or an FFT's, in float32.
  enum class Sums { f32, f16, transformed };
  /// The type that intermediate results are stored in.
  enum class Steps { f32, f16, bf16 };
  /// `nearest` lets an integer sum be scaled in float, and rounded once.
  enum class Rounding { specified, nearest };
  /// Which of several equal elements argmin and argmax give.
  enum class Ties { first, last, any };
  /// Whether the results of NaN, infinities and int32 overflow count.
  enum class Special { judged, ignored };

  /// exp, tanh, logistic and gelu may be off by `relative` times their value, plus `absolute`.
  struct Functions {
    double relative = 0;
    double absolute = 0;
    bool operator==(const Functions&) const = default;
  };

  Operands operands = Operands::exact;
  /// For `int8`: how many neighbours share a scale. 0 is `int8:row`, with a scale for a row or for the tensor.
  std::size_t int8_block = 0;
  Sums sums = Sums::f32;
  Steps steps = Steps::f32;
  Functions functions{};
  Rounding rounding = Rounding::specified;
  Ties ties = Ties::first;
  Special special = Special::judged;

  bool operator==(const Arithmetic&) const = default;
};

/// Reads KEY=VALUE,... such as "operands=int8:32,special=ignored", or "default". A key that is left out has its value
/// in `base`. Throws InvalidArgument.
OPSWEEP_API Arithmetic parse_arithmetic(std::string_view text, const Arithmetic& base = {});

/// The keys that differ from their defaults, or "default".
OPSWEEP_API std::string to_string(const Arithmetic& arithmetic);

}  // namespace opsweep
