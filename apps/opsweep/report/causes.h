// Groups failures by what they share, so that one fault reads as one finding and not as fifty cases.
#pragma once

#include "report/report.h"

namespace opsweep {

/// The failures of one operator on one backend that have the same kind of reason, and meet the same arithmetic.
struct Cause {
  std::uint64_t count = 0;
  Result smallest{};
  /// Such as "dtype=bf16" or "view=padded,transposed": values that all of them have, and that few passes have.
  std::vector<std::string> shared{};
};

/// The same for all failures of one cause, and for no other.
std::string cause_key(const Result& failure);

/// The commonest first.
std::vector<Cause> causes_of(const Report& report);

/// "39 cases of softmax on mine, all with fill=non_finite; they pass with special=ignored".
std::string headline_of(const Cause& cause);

}  // namespace opsweep
