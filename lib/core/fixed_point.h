// The fixed-point arithmetic that kernels need on the host, to fill tables and arguments.
// The reference has its own, written from the formulas.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

namespace opsweep::fixed {

/// a * b / 2^31 with halves rounded up: NEON's SQRDMULH. At most one operand is INT32_MIN.
constexpr std::int32_t high_multiply(std::int32_t a, std::int32_t b) {
  return static_cast<std::int32_t>((std::int64_t{a} * b + (1 << 30)) >> 31);
}

/// x / 2^shift with halves rounded away from zero, for a shift of 0 to 31.
constexpr std::int32_t rounding_shift(std::int32_t x, int shift) {
  if (shift == 0) return x;
  return static_cast<std::int32_t>((std::int64_t{x} + (1 << (shift - 1)) - (x < 0 ? 1 : 0)) >> shift);
}

/// factor = multiplier * 2^(exponent - 31), with the multiplier in [2^30, 2^31).
struct Multiplier {
  std::int32_t multiplier;
  int exponent;
};

/// For a positive factor.
inline Multiplier to_multiplier(double factor) {
  int exponent = 0;
  const std::int64_t rounded = std::llround(std::ldexp(std::frexp(factor, &exponent), 31));
  if (rounded > INT32_MAX) return {1 << 30, exponent + 1};
  return {static_cast<std::int32_t>(rounded), exponent};
}

/// exp(x) in Q0.31, for x <= 0 in Q5.26. Bit for bit gemmlowp's exp_on_negative_values.
constexpr std::int32_t exp_of_negative(std::int32_t x) {
  constexpr std::int32_t quarter = 1 << 24;
  constexpr std::int32_t third = 715827883;
  constexpr std::int32_t exp_minus_eighth = 1895147668;
  // exp(-2^k) for k = -2 to 4.
  constexpr std::array<std::int32_t, 7> steps{1672461947, 1302514674, 790015084, 290630308, 39332535, 720401, 242};
  if (x == 0) return INT32_MAX;

  // x is a fraction in [-1/4, 0) less whole quarters. The fraction takes a series around -1/8.
  const std::int32_t fraction = (x & (quarter - 1)) - quarter;
  const std::int32_t t = fraction * 32 + (1 << 28);
  const std::int32_t t2 = high_multiply(t, t);
  const std::int32_t cubic = rounding_shift(high_multiply(t2, t2), 2) + high_multiply(t2, t);
  const std::int32_t series = t + rounding_shift(high_multiply(cubic, third) + t2, 1);
  std::int32_t result = exp_minus_eighth + high_multiply(exp_minus_eighth, series);

  std::int32_t quarters = (fraction - x) / quarter;
  for (const std::int32_t step : steps) {
    if (quarters % 2 == 1) result = high_multiply(result, step);
    quarters /= 2;
  }
  return result;
}

}  // namespace opsweep::fixed
