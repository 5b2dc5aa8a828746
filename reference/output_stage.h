// The formula that turns an integer sum into a code: requantize, and the last step of quantized products.
#pragma once

#include <opsweep/ops/requantize.h>

#include <algorithm>
#include <cmath>

#include "reference/integer_math.h"

namespace opsweep::reference {

struct OutputStage {
  Rounding rounding = Rounding::double_rounding;
  Wide offset = 0;
  Wide min = INT32_MIN;
  Wide max = INT32_MAX;

  /// Whether the sum, or its left shift, leaves int32. Such a code is judged only where special values are.
  static constexpr bool overflows(Wide sum, int shift) {
    const Wide shifted = sum * power_of_two(std::max(-shift, 0));
    return shifted != saturate_int32(shifted);
  }

  static double factor(Wide multiplier, int shift) { return std::ldexp(static_cast<double>(multiplier), -31 - shift); }

  /// `sum` includes the bias. The multiplier is 0 to 2^31 - 1, and the shift -30 to 31, positive to the right.
  /// Emitter::code saturates the result to the output's type.
  [[nodiscard]] constexpr std::int64_t code(Wide sum, Wide multiplier, int shift) const {
    const Wide v = saturate_int32(saturate_int32(sum) * power_of_two(std::max(-shift, 0)));
    const int n = std::max(shift, 0);
    const Wide scaled = rounding == Rounding::double_rounding ? rounded_quotient(high_product(v, multiplier), n)
                                                              : (v * multiplier + power_of_two(30 + n)) >> (31 + n);
    return static_cast<std::int64_t>(std::clamp(scaled + offset, min, max));
  }
};

}  // namespace opsweep::reference
