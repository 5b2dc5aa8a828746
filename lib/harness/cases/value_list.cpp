#include "harness/cases/value_list.h"

#include <algorithm>
#include <utility>

#include "support/text.h"
#include "support/usage_error.h"

namespace opsweep {
namespace {

std::string_view separator_of(ParamKind kind) { return kind == ParamKind::shape ? "x" : ":"; }

}  // namespace

void check_case_count(double count) {
  if (count > max_cases) throw UsageError("this makes {:.0f} cases or more; the limit is 10 million a sweep", count);
}

void ValueList::add(std::string_view text) {
  const std::vector<std::string_view> items = split(text, ",");
  const auto is_integer = [](std::string_view item) { return read_all<std::int64_t>(item).has_value(); };
  if (spec_->kind == ParamKind::shape && items.size() > 1 && std::ranges::all_of(items, is_integer)) {
    const std::vector<std::string> sizes(items.begin(), items.end());
    throw UsageError("{} is ambiguous: write {} for one shape, or give each 1-D shape apart (--shape {})",
                     in_quotes(text), join(sizes, "x"), join(sizes, " --shape "));
  }
  for (const std::string_view item : items) {
    if (item.empty()) throw UsageError("{} has an empty value", in_quotes(text));
    if (item.find("..") == std::string_view::npos) {
      add_item(parse_value(item, *spec_), 1);
    } else {
      add_ranges(lower_case(item));
    }
  }
}

void ValueList::add_list(Shared list) {
  const std::uint64_t count = list->size();
  add_item(std::move(list), count);
}

void ValueList::add_item(decltype(Item::content) content, std::uint64_t count) {
  items_.push_back({size_, std::move(content)});
  size_ += count;
  check_case_count(static_cast<double>(size_));
}

void ValueList::add_ranges(std::string_view text) {
  Parts parts;
  double count = 1;
  for (const std::string_view part : split(text, separator_of(spec_->kind))) {
    const std::vector<std::string_view> ends = split(part, "..");
    if (ends.size() == 1) {
      parts.push_back({.text = std::string(part)});
      continue;
    }
    if (ends.size() != 2) throw UsageError("{} is not a range (write it as 1..65)", in_quotes(part));
    const std::int64_t first = parse_integer(ends[0]);
    const std::int64_t last = parse_integer(ends[1]);
    if (last < first) throw UsageError("the range {} runs backwards", in_quotes(part));
    const std::uint64_t steps = static_cast<std::uint64_t>(last) - static_cast<std::uint64_t>(first);
    count *= static_cast<double>(steps) + 1;
    check_case_count(count + static_cast<double>(size_));
    parts.push_back({.first = first, .count = steps + 1});
  }
  // Both ends are parsed now, so that a bad one is found before the sweep.
  const auto size = static_cast<std::uint64_t>(count);
  for (const std::uint64_t end : {std::uint64_t{0}, size - 1}) static_cast<void>(expand(parts, end));
  add_item(std::move(parts), size);
}

Value ValueList::expand(const Parts& parts, std::uint64_t index) const {
  std::vector<std::string> texts(parts.size());
  for (std::size_t i = parts.size(); i-- > 0;) {
    const Part& part = parts[i];
    texts[i] = part.count == 0 ? part.text : std::to_string(part.first + static_cast<std::int64_t>(index % part.count));
    index /= std::max<std::uint64_t>(part.count, 1);
  }
  return parse_value(join(texts, separator_of(spec_->kind)), *spec_);
}

Value ValueList::at(std::uint64_t index) const {
  const Item& item = *std::prev(std::ranges::upper_bound(items_, index, {}, &Item::start));
  if (const auto* parts = std::get_if<Parts>(&item.content)) return expand(*parts, index - item.start);
  if (const auto* list = std::get_if<Shared>(&item.content)) return (*list)->at(index - item.start);
  return std::get<Value>(item.content);
}

bool ValueList::contains(const Value& value) const {
  return std::ranges::any_of(items_, [&](const Item& item) {
    if (const auto* parts = std::get_if<Parts>(&item.content)) return ranges_contain(*parts, value);
    if (const auto* list = std::get_if<Shared>(&item.content)) return (*list)->contains(value);
    return std::get<Value>(item.content) == value;
  });
}

bool ValueList::ranges_contain(const Parts& parts, const Value& value) const {
  // Finds the one member of the ranges that could be equal.
  const std::string text = to_string(value, spec_->kind);
  const std::vector<std::string_view> own = split(text, separator_of(spec_->kind));
  if (own.size() != parts.size()) return false;
  std::uint64_t index = 0;
  for (std::size_t i = 0; i < own.size(); ++i) {
    const Part& part = parts[i];
    if (part.count == 0) continue;
    const std::optional<std::int64_t> number = read_all<std::int64_t>(own[i]);
    const std::uint64_t step =
        number ? static_cast<std::uint64_t>(*number) - static_cast<std::uint64_t>(part.first) : part.count;
    if (step >= part.count) return false;
    index = index * part.count + step;
  }
  return expand(parts, index) == value;
}

}  // namespace opsweep
