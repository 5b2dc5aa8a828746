#include "harness/cases/group.h"

#include <opsweep/backend.h>

#include <algorithm>
#include <unordered_set>

#include "harness/cases/pairs.h"
#include "support/usage_error.h"

namespace opsweep {
namespace {

bool is_size(const ValueList& list) { return list.spec().name.starts_with('{'); }

/// Whether the case has the value that it was given for `key`. An id leaves out NAME_dtype and the like where they
/// change nothing, but the tensor has that value all the same.
bool key_applies(const Case& valid, std::string_view key) {
  if (valid.params.has(key)) return true;
  const std::string_view tensor = key.substr(0, key.rfind('_'));
  const std::string_view field = key.substr(tensor.size());
  const auto describes = [&](const TensorInfo& info) {
    return field == "_dtype" || field == "_shape" || (field == "_qinfo" && is_quantized(info.dtype));
  };
  if (tensor == "out") return valid.output && describes(*valid.output);
  const std::vector<InputSpec> specs = inputs_of(valid.operation);
  const auto found = std::ranges::find(specs, tensor, &InputSpec::name);
  return found != specs.end() && describes(valid.inputs.at(static_cast<std::size_t>(found - specs.begin())));
}

}  // namespace

const ParamSpec& Group::add_size(std::string_view name) {
  return *sizes_.emplace_back(std::make_shared<ParamSpec>(ParamSpec{.name = size_key(name)}));
}

void Group::add_axis(Axis lists) {
  for (const ValueList& list : lists) {
    if (list.size() == 0) throw UsageError("{} has no values", list.spec().name);
    if (lists.size() > 1) check_case_count(static_cast<double>(list.size()));
    if (list.size() == lists.front().size()) continue;
    throw UsageError("{} has {} values and {} has {}, so they cannot step together", lists.front().spec().name,
                     lists.front().size(), list.spec().name, list.size());
  }
  if (form_.kind == Form::Kind::product) {
    check_case_count(static_cast<double>(size_) * static_cast<double>(lists.front().size()));
    size_ *= lists.front().size();
  }
  axes_.push_back(std::move(lists));
}

void Group::check() const {
  Params first = combine([](std::size_t /*axis*/, const ValueList& list, NamedSizes& sizes) {
                   at_place(list.spec().name, [&] { list.check_sizes(sizes); });
                   return list.at(0, sizes);
                 }).params;
  make_case(*op_, first);
  for (const Axis& axis : axes_) {
    for (const ValueList& list : axis) {
      const std::string& key = list.spec().name;
      if (key != "dtype" && key != "misalign" && key != "fill_range") continue;
      if (list.has_sizes()) throw UsageError("{} cannot have a size in it; list its values", key);
      check_case_count(static_cast<double>(list.size()));
      for (std::uint64_t i = 1; i < list.size(); ++i) {
        first.set(key, list.at(i));
        make_case(*op_, first);
      }
    }
  }
}

bool Group::is_in(Mode mode) const {
  if (modes.empty()) return mode != Mode::huge;
  return std::ranges::any_of(
      modes, [&](Mode own) { return own == mode || (own == Mode::precommit && mode == Mode::nightly); });
}

Case Group::at(std::uint64_t index) const {
  if (form_.kind == Form::Kind::draws) return make_case(*op_, draw(attempts_.at(index)).params);
  Case made = make_case(*op_, combine(form_.kind == Form::Kind::pairs ? rows_.at(index) : product_row(index)).params);
  if (!reasons.empty()) made.expected_reason = reasons[index % reasons.size()];
  return made;
}

Group::Row Group::product_row(std::uint64_t index) const {
  Row row(axes_.size());
  for (std::size_t axis = axes_.size(); axis-- > 0;) {
    row[axis] = index % axes_[axis].front().size();
    index /= axes_[axis].front().size();
  }
  return row;
}

Group::Combination Group::combine(const Pick& pick) const {
  NamedSizes sizes;
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    NamedSizes no_sizes;  // One size cannot be made of others.
    for (const ValueList& list : axes_[axis]) {
      if (is_size(list)) sizes.values.set(list.spec().name, pick(axis, list, no_sizes));
    }
  }
  Combination made;
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    for (const ValueList& list : axes_[axis]) {
      if (is_size(list)) continue;
      made.params.set(list.spec().name, pick(axis, list, sizes));
      for (std::string& size : sizes.used) made.uses.emplace_back(list.spec().name, std::move(size));
      sizes.used.clear();
    }
  }
  return made;
}

Group::Combination Group::combine(const Row& row) const {
  return combine([&](std::size_t axis, const ValueList& list, NamedSizes& sizes) { return list.at(row[axis], sizes); });
}

Group::Combination Group::draw(std::uint64_t attempt) const {
  return combine([&](std::size_t axis, const ValueList& list, NamedSizes& sizes) {
    const Random random = random_.stream(attempt).stream(axis);
    return axes_[axis].size() == 1 ? list.draw(random, sizes) : list.at(random.below(0, list.size()), sizes);
  });
}

std::string Group::objection(const Case& made) const {
  if (!made.rejection.empty()) return made.rejection;
  const std::uint64_t bytes = made.bytes();
  if (bytes < form_.min_bytes) return fmt::format("{} has {} bytes, under min_bytes", made.id, bytes);
  if (bytes > form_.max_bytes) return fmt::format("{} has {} bytes, over max_bytes", made.id, bytes);
  const std::uint64_t work = form_.max_operations == UINT64_MAX ? 0 : workload(made.operation, made.inputs).operations;
  return work > form_.max_operations ? fmt::format("{} takes {} operations, over max_operations", made.id, work) : "";
}

std::vector<bool> Group::keys_in(const Row& row) const {
  Combination combination = combine(row);
  const Case made = make_case(*op_, std::move(combination.params));
  std::vector<bool> applies;
  if (!objection(made).empty()) return applies;
  for (const Axis& axis : axes_) {
    for (const ValueList& list : axis) {
      const std::string& key = list.spec().name;
      const auto is_use = [&](const auto& use) { return use.second == key && key_applies(made, use.first); };
      applies.push_back(is_size(list) ? std::ranges::any_of(combination.uses, is_use) : key_applies(made, key));
    }
  }
  return applies;
}

void Group::choose_pairs() {
  std::vector<PairAxis> axes;
  axes.reserve(axes_.size());
  for (const Axis& axis : axes_) axes.push_back({axis.front().size(), axis.size()});
  rows_ = cover_pairs(axes, [&](const Row& row) { return keys_in(row); });
  size_ = rows_.size();
}

void Group::choose_draws(std::uint64_t seed) {
  // So many misses in a row mean that few new cases, or none, are left to find.
  constexpr std::uint64_t patience = 5000;
  // Neither the other groups nor the number of draws changes what is drawn.
  random_ = Random(stable_hash(make_case(*op_, combine(Row(axes_.size())).params).id) ^ mix_bits(seed));
  std::unordered_set<std::uint64_t> seen;
  attempts_.clear();
  for (std::uint64_t attempt = 0, misses = 0; attempts_.size() < form_.draws && misses < patience; ++attempt) {
    const Case made = make_case(*op_, draw(attempt).params);
    const bool is_new = objection(made).empty() && seen.insert(stable_hash(made.id)).second;
    if (is_new) attempts_.push_back(attempt);
    misses = is_new ? 0 : misses + 1;
  }
  size_ = attempts_.size();
}

void Group::choose_cases(std::uint64_t seed) {
  if (form_.kind == Form::Kind::product) return;
  // Longest first, for cover_pairs, and then by name, so that the order of the keys in the file changes nothing.
  const auto name = [](const ValueList& list) -> const std::string& { return list.spec().name; };
  for (Axis& axis : axes_) std::ranges::sort(axis, {}, name);
  std::ranges::sort(axes_, {}, [&](const Axis& axis) { return std::pair(~axis.front().size(), name(axis.front())); });
  at_place(place, [&] {
    if (form_.kind == Form::Kind::pairs) choose_pairs();
    if (form_.kind == Form::Kind::draws) choose_draws(seed);
    if (size_ > 0) return;
    throw UsageError("no valid case was found; for one, {}",
                     objection(make_case(*op_, combine(Row(axes_.size())).params)));
  });
}

}  // namespace opsweep
