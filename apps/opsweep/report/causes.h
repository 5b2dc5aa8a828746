// Groups failures by what they share, so that one fault reads as one finding and not as fifty cases.
#pragma once

#include "report/report.h"

namespace opsweep {

/// The failures of one operator on one backend that have the same kind of reason, and meet the same arithmetic.
struct Cause {
  std::uint64_t count = 0;
  const Result* smallest = nullptr;
  /// Such as "dtype=bf16" or "view=padded,transposed": values that all of them have, and that few passes have.
  std::vector<std::string> shared{};
};

/// The commonest first. They point into `report`.
std::vector<Cause> causes_of(const Report& report);

/// "39 cases of softmax on mine, all with fill=non_finite; they pass with special=ignored".
std::string headline_of(const Cause& cause);

}  // namespace opsweep
