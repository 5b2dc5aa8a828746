// The integer formulas of the manual, in 128 bits, so that no step can overflow.
#pragma once

#include <cstdint>

namespace opsweep::reference {

__extension__ using Wide = __int128;

constexpr Wide power_of_two(int exponent) { return Wide{1} << exponent; }

/// H(v, M) = floor((v M + 2^30) / 2^31)
constexpr Wide high_product(Wide v, Wide multiplier) { return (v * multiplier + power_of_two(30)) >> 31; }

/// R(x, n) = x / 2^n to nearest, halves away from zero
constexpr Wide rounded_quotient(Wide x, int n) {
  const Wide magnitude = ((x < 0 ? -x : x) * 2 + power_of_two(n)) >> (n + 1);
  return x < 0 ? -magnitude : magnitude;
}

constexpr Wide saturate_int32(Wide x) {
  if (x < INT32_MIN) return INT32_MIN;
  return x > INT32_MAX ? INT32_MAX : x;
}

/// A positive factor as multiplier * 2^(exponent - 31), with the multiplier in [2^30, 2^31).
struct ScaledFactor {
  Wide multiplier;
  int exponent;
};

ScaledFactor split_factor(double factor);

/// exp(x) in Q0.31 for x <= 0 in Q5.26, as gemmlowp's exp_on_negative_values defines it.
Wide exp_q5(Wide x);

/// 1 / (1 + x) in Q0.31 for x in [0, 1) in Q0.31, as gemmlowp's one_over_one_plus_x_for_x_in_0_1 defines it.
Wide reciprocal_of_one_plus(Wide x);

}  // namespace opsweep::reference
