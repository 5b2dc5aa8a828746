#include "reference/integer_math.h"

#include <cmath>

namespace opsweep::reference {
namespace {

Wide to_fixed(double value, int fraction_bits) { return std::llround(std::ldexp(value, fraction_bits)); }

}  // namespace

ScaledFactor split_factor(double factor) {
  const int exponent = std::ilogb(factor) + 1;
  const Wide multiplier = static_cast<std::int64_t>(std::floor(std::ldexp(factor, 31 - exponent) + 0.5));
  if (multiplier == power_of_two(31)) return {multiplier / 2, exponent + 1};
  return {multiplier, exponent};
}

Wide exp_q5(Wide x) {
  if (x == 0) return INT32_MAX;
  // x = (t - 1/8) - quarters / 4 with t in [-1/8, 1/8); exp t is its series up to the fourth power.
  const Wide quarters = (-x - 1) / power_of_two(24);
  const Wide t = (x + quarters * power_of_two(24)) * power_of_two(5) + power_of_two(28);
  const Wide square = high_product(t, t);
  const Wide cube = high_product(square, t);
  const Wide fourth = high_product(square, square);
  const Wide higher_terms =
      rounded_quotient(high_product(rounded_quotient(fourth, 2) + cube, to_fixed(1.0 / 3, 31)) + square, 1);
  const Wide centre = to_fixed(std::exp(-0.125), 31);

  Wide result = centre + high_product(centre, t + higher_terms);
  for (int bit = 0; bit < 7; ++bit) {
    if (((quarters >> bit) & 1) != 0) result = high_product(result, to_fixed(std::exp(-std::ldexp(0.25, bit)), 31));
  }
  return result;
}

Wide reciprocal_of_one_plus(Wide x) {
  // Three Newton steps in Q2.29 towards 1 / d, with d = (1 + x) / 2.
  const Wide d = (x + power_of_two(31)) / 2;
  Wide estimate = to_fixed(48.0 / 17, 29) + high_product(d, to_fixed(-32.0 / 17, 29));
  for (int step = 0; step < 3; ++step) {
    estimate += 4 * high_product(estimate, power_of_two(29) - high_product(d, estimate));
  }
  return saturate_int32(2 * estimate);
}

}  // namespace opsweep::reference
