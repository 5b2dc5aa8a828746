#include "harness/cases/group.h"

#include <algorithm>
#include <ranges>

#include "support/usage_error.h"

namespace opsweep {

void Group::add_axis(std::vector<ValueList> lists) {
  for (const ValueList& list : lists) {
    if (list.size() == 0) throw UsageError("{} has no values", list.spec().name);
    if (list.size() == lists.front().size()) continue;
    throw UsageError("{} has {} values and {} has {}, so they cannot step together", lists.front().spec().name,
                     lists.front().size(), list.spec().name, list.size());
  }
  check_case_count(static_cast<double>(size_) * static_cast<double>(lists.front().size()));
  size_ *= lists.front().size();
  axes_.push_back(std::move(lists));
}

bool Group::has_key(std::string_view key) const {
  return std::ranges::any_of(axes_, [&](const std::vector<ValueList>& axis) {
    return std::ranges::any_of(axis, [&](const ValueList& list) { return list.spec().name == key; });
  });
}

void Group::check() const {
  Params first = params_at(0);
  make_case(*op_, first);
  for (const std::vector<ValueList>& axis : axes_) {
    for (const ValueList& list : axis) {
      const std::string& key = list.spec().name;
      if (key != "dtype" && key != "misalign" && key != "fill_range") continue;
      for (std::uint64_t i = 1; i < list.size(); ++i) {
        first.set(key, list.at(i));
        make_case(*op_, first);
      }
    }
  }
}

bool Group::is_in(Mode mode) const {
  return modes.empty() || std::ranges::any_of(modes, [&](Mode own) {
           return own == mode || (own == Mode::precommit && mode == Mode::nightly);
         });
}

Params Group::params_at(std::uint64_t index) const {
  Params params;
  for (const auto& axis : std::views::reverse(axes_)) {
    const std::uint64_t length = axis.front().size();
    for (const ValueList& list : axis) params.set(list.spec().name, list.at(index % length));
    index /= length;
  }
  return params;
}

}  // namespace opsweep
