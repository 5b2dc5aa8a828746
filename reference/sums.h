// How far a sound kernel's sum may be from the exact one. Every operator that adds floats builds its bound from these.
//
// The worst case, n roundings that all go one way, is larger than a typical result once n is in the thousands. These
// bounds are likely instead: roundings are taken to be independent, unless the terms show that they are not.
// docs/bounds.md derives them. An infinite error means that a result cannot be judged.
#pragma once

#include <array>
#include <span>

#include "reference/error_model.h"
#include "reference/float_format.h"

namespace opsweep::reference {

struct Bounded {
  double value;
  double error;  ///< Infinite if sound kernels need not agree on the value.
};

/// What a bound needs to know of the terms of one sum. All but `value` leave out the terms that are not finite.
struct Terms {
  double value = 0;           ///< r, their exact sum.
  double magnitude = 0;       ///< A, the sum of their absolute values.
  double squares = 0;         ///< The sum of their squares.
  double count = 0;           ///< n, how many are not 0.
  double quantum = HUGE_VAL;  ///< A power of two that each is a multiple of.

  void add(double term) {
    value += term;
    if (term == 0 || !std::isfinite(term)) return;
    magnitude += std::abs(term);
    squares += term * term;
    count += 1;
    quantum = std::min(quantum, quantum_of(term));
  }

  /// Whether they lean to one sign so far that a running sum grows steadily. Only then can its roundings lean too.
  [[nodiscard]] bool lean() const { return value * value * count > 16 * magnitude * magnitude; }
};

/// Finds out whether the roundings of a running sum go one way, as they do for equal terms, or for terms too small to
/// change it. Add each of the terms again.
class Drift {
 public:
  Drift(const Terms& terms, const ErrorModel& model);

  void add(double term) {
    // Adding and taking away a shift rounds to a multiple of its last bit.
    for (std::size_t i = 0; i < shifts_.size(); ++i)
      drifts_[i] += ((std::abs(term) + shifts_[i]) - shifts_[i]) - std::abs(term);
  }

  [[nodiscard]] bool roundings_are_alike() const;

 private:
  std::array<double, 3> shifts_{};  ///< For the three binades in which a running sum takes most of its terms.
  std::array<double, 3> drifts_{};
  double by_chance_;
};

/// Whether every partial sum fits the accumulator, so that a sound kernel makes no error in any order.
bool adds_exactly(const Terms& terms, const ErrorModel& model);

/// The error of adding in any order, with each term rounded once beforehand, where that is not exact.
double accumulator_error(const Terms& terms, bool roundings_are_alike, const ErrorModel& model);

/// The same, for `values` that `terms` has summed up. It finds out itself whether their roundings are alike.
double accumulator_error(const Terms& terms, std::span<const double> values, const ErrorModel& model);

/// What a tensor core adds by truncating its sums, where it would otherwise round them.
inline double truncation_error(double count, double value, const ErrorModel& model) {
  return count / 4 * model.rounding * std::abs(value);
}

struct Summing {
  std::size_t length;  ///< With the terms that are 0.
  bool mean = false;   ///< The kernel divides the sum by the length, or each term.
  bool of_codes = false;
};

/// A sum or mean that is blocked, pairwise or compensated where it is long, as a reduction's must be.
Bounded blocked_sum(const Terms& terms, const Summing& summing, const ErrorModel& model);

/// The format that intermediates are declared to be stored in.
const FloatFormat& step_format(const Arithmetic& arithmetic);

/// `error`, and what it grows by when the value is stored as an intermediate of the declared type.
double after_a_step(double value, double error, const ErrorModel& model);

}  // namespace opsweep::reference
