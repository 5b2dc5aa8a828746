#include "reference/sums.h"

namespace opsweep::reference {
namespace {

using Sums = Arithmetic::Sums;

bool declares_f16_sums(const ErrorModel& model) { return model.arithmetic.sums == Sums::f16; }

const FloatFormat& accumulator_of(const ErrorModel& model) {
  return declares_f16_sums(model) || model.in_half() ? f16_format : f32_format;
}

/// In an order that does not depend on their values, the terms make a random walk from 0 to r. Its spread is the root
/// of their squares, and it strays `spreads` times that far with a chance of 2 exp(-2 spreads^2).
double partial_sum(const Terms& terms, double spreads) {
  // fmin, since the value may be a NaN.
  return std::fmin(terms.magnitude, std::abs(terms.value) + spreads * std::sqrt(terms.squares));
}

/// n independent roundings add up to the size of about sqrt(n) of them. 4 sqrt(n) is seven standard deviations.
double likely_roundings(double count) {
  constexpr double worst_is_less = 27;
  return count <= worst_is_less ? count + 2 : 8 + 4 * std::sqrt(count);
}

bool may_overflow_f16(const Terms& terms, const ErrorModel& model) {
  return declares_f16_sums(model) && partial_sum(terms, 4) > f16_format.highest / 2;
}

/// A reciprocal and a product, or OpenCL's division of 2.5 ulp.
double division_error(const Terms& terms, const ErrorModel& model) {
  const double rounding = declares_f16_sums(model) ? model.widening * f16_format.rounding : model.rounding;
  return std::isfinite(terms.value) ? 5 * rounding * std::abs(terms.value) : 0;
}

/// Terms that would add exactly no longer do once each is divided. Their partial sums stay as small, though.
double error_if_divided_first(const Terms& terms, std::size_t length, const ErrorModel& model) {
  // In f16, this error would hide a whole term of a longer mean.
  constexpr std::size_t short_mean = 64;
  if (&accumulator_of(model) == &f16_format && length <= short_mean)
    return accumulator_error(terms, terms.lean(), model);
  if (!adds_exactly(terms, model)) return 0;
  const double rounding = model.widening * f32_format.rounding;
  const double roundings = terms.lean() ? terms.count : likely_roundings(terms.count);
  return rounding * terms.magnitude + std::min(roundings * rounding, model.sum(length)) * partial_sum(terms, 4);
}

}  // namespace

Drift::Drift(const Terms& terms, const ErrorModel& model) {
  const FloatFormat& accumulator = accumulator_of(model);
  double ulp = 2 * accumulator.half_ulp(terms.magnitude);
  for (double& shift : shifts_) {
    shift = 0x1.8p52 * ulp;
    ulp /= 2;
  }
  by_chance_ = 2 * std::sqrt(terms.count) * accumulator.rounding * terms.magnitude;
}

bool Drift::roundings_are_alike() const {
  return std::ranges::any_of(drifts_, [&](double drift) { return std::abs(drift) > by_chance_; });
}

bool adds_exactly(const Terms& terms, const ErrorModel& model) {
  if (model.arithmetic.sums == Sums::transformed || may_overflow_f16(terms, model)) return false;
  const FloatFormat& accumulator = accumulator_of(model);
  // With 11 bits, no sum of over 2,048 terms is certain to be exact. A likely one must do.
  const double largest = &accumulator == &f16_format ? partial_sum(terms, 4) : terms.magnitude;
  return terms.quantum >= accumulator.smallest_normal && largest * accumulator.rounding <= terms.quantum;
}

double accumulator_error(const Terms& terms, bool roundings_are_alike, const ErrorModel& model) {
  const double likely = likely_roundings(terms.count);
  if (!declares_f16_sums(model))
    return (roundings_are_alike ? terms.count + 2 : likely) * model.rounding * terms.magnitude;
  if (may_overflow_f16(terms, model)) return HUGE_VAL;
  // A longer chain that leans stalls, and its worst case would pass anything.
  constexpr double longest_chain = 256;
  const double roundings = roundings_are_alike ? std::max(likely, std::min(terms.count + 2, longest_chain)) : likely;
  // Relative to A, this too would pass anything, so it is relative to a typical partial sum.
  return model.widening * roundings * f16_format.rounding * std::max(partial_sum(terms, 1), f16_format.smallest_normal);
}

double accumulator_error(const Terms& terms, std::span<const double> values, const ErrorModel& model) {
  if (!terms.lean()) return accumulator_error(terms, false, model);
  Drift drift(terms, model);
  for (const double value : values) drift.add(value);
  return accumulator_error(terms, drift.roundings_are_alike(), model);
}

Bounded blocked_sum(const Terms& terms, const Summing& summing, const ErrorModel& model) {
  const double divisor = summing.mean ? static_cast<double>(summing.length) : 1;
  const double value = terms.value / divisor;
  const double blocked = model.sum(summing.length) * terms.magnitude;
  const bool exact = adds_exactly(terms, model);
  // Codes add up as integers, and storing the result costs far more than scaling it.
  if (summing.of_codes) return {value, exact && terms.quantum >= 1 && !summing.mean ? 0 : blocked / divisor};

  double error = exact ? 0 : accumulator_error(terms, terms.lean(), model);
  if (summing.mean)
    error = std::max(error, error_if_divided_first(terms, summing.length, model)) + division_error(terms, model);
  if (!declares_f16_sums(model)) error = std::min(error, blocked);
  const bool in_range = terms.magnitude + error <= model.largest;
  if (!in_range || (!std::isfinite(value) && !model.judges_special())) return {value, HUGE_VAL};
  if (summing.mean) error = after_a_step(terms.value, error, model);
  return {value, after_a_step(value, error / divisor, model)};
}

const FloatFormat& step_format(const Arithmetic& arithmetic) {
  if (arithmetic.steps == Arithmetic::Steps::f32) return f32_format;
  return arithmetic.steps == Arithmetic::Steps::f16 ? f16_format : bf16_format;
}

double after_a_step(double value, double error, const ErrorModel& model) {
  if (model.arithmetic.steps == Arithmetic::Steps::f32 || !std::isfinite(value)) return error;
  const FloatFormat& step = step_format(model.arithmetic);
  const double largest = std::abs(value) + error;
  if (largest > step.highest) return HUGE_VAL;
  return error == 0 && step.nearest(value) == value ? 0 : error + model.widening * step.half_ulp(largest);
}

}  // namespace opsweep::reference
