#pragma once

#include "harness/cases/case.h"
#include "harness/cases/value_list.h"

namespace opsweep {

/// KEY=V1,V2: holds for a case that has one of the values, by default or not.
class Condition {
 public:
  /// Throws UsageError unless one of `operators` has the key, and each value suits one that has.
  Condition(std::string_view key, std::string_view values, const std::vector<const OperatorKeys*>& operators)
      : Condition(key, std::vector{std::string(values)}, operators) {}
  Condition(std::string_view key, const std::vector<std::string>& lists,
            const std::vector<const OperatorKeys*>& operators);

  [[nodiscard]] bool holds(const Case& candidate) const;

 private:
  void add(std::string_view values);

  /// By operator, since two may give one key different kinds or choices.
  std::vector<std::pair<std::string, ValueList>> lists_;
};

}  // namespace opsweep
