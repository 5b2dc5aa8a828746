// Asks the reference for one element, to pin its value and its bound.
#pragma once

#include <opsweep/opsweep.h>

#include "operator_testing.h"

namespace opsweep::testing {

inline constexpr double one_rounding = 6e-8;

inline Expected expected_at(std::size_t index, const Operation& operation, const std::vector<Values>& inputs,
                            const ReferenceOptions& options = {}) {
  const StoredInputs stored(inputs);
  Expected found{index, NAN, NAN};
  const auto find = [&](const ReferenceBlock& block) {
    for (const Expected& element : block.elements) {
      if (element.index == index) found = element;
    }
  };
  compute_reference(operation, stored.infos, stored.data(), find, options);
  return found;
}

inline ::testing::AssertionResult is(const Expected& got, double value, double bound) {
  const auto close = [](double a, double b) { return a == b || std::abs(a - b) <= 1e-6 * std::abs(b); };
  if (close(got.value, value) && close(got.bound, bound)) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << got.value << " within " << got.bound << ", not " << value << " within "
                                       << bound;
}

}  // namespace opsweep::testing
