#include "harness/cases/condition.h"

#include <algorithm>

#include "support/text.h"
#include "support/usage_error.h"

namespace opsweep {

Condition::Condition(std::string_view key, const std::vector<std::string>& lists,
                     const std::vector<const OperatorKeys*>& operators) {
  std::vector<std::string> all_keys;
  for (const OperatorKeys* op : operators) {
    if (const ParamSpec* spec = op->find(normal_name(key))) lists_.emplace_back(op->name, ValueList(*spec));
    for (const ParamSpec& spec : op->keys) all_keys.push_back(spec.name);
  }
  if (lists_.empty() && operators.size() == 1) static_cast<void>(operators.front()->key(key));
  if (lists_.empty())
    throw UsageError("no selected operator has the parameter {}{}", in_quotes(key), suggestion(key, all_keys));
  for (const std::string& values : lists) add(values);
}

void Condition::add(std::string_view values) {
  // Shapes stay together, so that 8,1000 is refused here too.
  const bool shapes = lists_.front().second.spec().kind == ParamKind::shape;
  for (const std::string_view value : shapes ? std::vector{values} : split(values, ",")) {
    std::vector<std::string> refusals;
    for (auto& list : lists_) {
      try {
        list.second.add(value);
      } catch (const UsageError& error) {
        refusals.emplace_back(error.what());
      }
    }
    if (refusals.size() == lists_.size()) throw UsageError("{}", refusals.front());
  }
}

bool Condition::holds(const Case& candidate) const {
  return std::ranges::any_of(lists_, [&](const auto& list) {
    if (list.first != candidate.operation.name) return false;
    const Value* value = candidate.params.find(list.second.spec().name);
    return value != nullptr && list.second.contains(*value);
  });
}

}  // namespace opsweep
