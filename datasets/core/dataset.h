// Dataset files. Every function throws UsageError, with the place in the file.
#pragma once

#include "datasets/core/group.h"

namespace opsweep {

inline constexpr std::size_t max_dataset_bytes = 16U << 20U;

struct Dataset {
  std::vector<Group> groups;
  /// For parameter flags: the values of the keys that they leave out.
  std::vector<ValueList> fallback;
};

Dataset parse_dataset(std::string_view text);
const Dataset& builtin_dataset(const OperatorKeys& op);

}  // namespace opsweep
