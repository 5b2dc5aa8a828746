// All that a case of an operator can say: flags, dataset keys and ids come from here.
#pragma once

#include <deque>

#include "harness/cases/recipe.h"

namespace opsweep {

struct OperatorKeys {
  std::string name;
  datasets::Recipe recipe;
  std::vector<ParamSpec> keys;         ///< In the order of an id.
  std::vector<std::string> overrides;  ///< Those that give a tensor another shape, type or quantization.

  [[nodiscard]] const ParamSpec* find(std::string_view key) const;
  /// Throws UsageError, with the nearest name.
  [[nodiscard]] const ParamSpec& key(std::string_view typed) const;
  [[nodiscard]] bool is_override(std::string_view key) const;
};

/// It grows as operators are registered, and its items never move.
const std::deque<OperatorKeys>& all_operator_keys();

/// Throws UsageError, with the nearest name.
const OperatorKeys& operator_keys(std::string_view typed);

}  // namespace opsweep
