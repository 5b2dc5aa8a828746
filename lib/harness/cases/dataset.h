// Datasets as JSON text. Every function throws UsageError, with the place in the text.
#pragma once

#include "harness/cases/group.h"

namespace opsweep {

inline constexpr std::size_t max_dataset_bytes = 16U << 20U;

struct Dataset {
  std::vector<Group> groups;
  /// For parameter flags: the values of the keys that they leave out.
  std::vector<ValueList> fallback;
  /// More of them, which step together. They are used only if the flags leave out one of the recipe's keys.
  std::vector<ValueList> fallback_in_step{};
};

/// `shared_lists` is another dataset, whose named lists this one may use.
Dataset parse_dataset(std::string_view text, std::string_view shared_lists);

}  // namespace opsweep
