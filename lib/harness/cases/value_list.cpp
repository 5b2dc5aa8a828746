#include "harness/cases/value_list.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "support/text.h"
#include "support/usage_error.h"

namespace opsweep {
namespace {

std::string_view separator_of(ParamKind kind) { return kind == ParamKind::shape ? "x" : ":"; }

/// In [0, count), so that first + step is log-uniform. The power is made of square roots, one for each random bit:
/// unlike std::pow, they round alike on every platform.
std::uint64_t log_uniform_step(std::uint64_t bits, std::int64_t first, std::uint64_t count) {
  const auto low = static_cast<double>(first);
  double root = (low + static_cast<double>(count)) / low;
  double value = low;
  for (unsigned bit = 0; bit < 52; ++bit) {
    root = std::sqrt(root);
    if (((bits >> bit) & 1U) != 0) value *= root;
  }
  return std::min(static_cast<std::uint64_t>(std::floor(value) - low), count - 1);
}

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
    const bool has_range = item.find("..") != std::string_view::npos;
    if (use_ != Use::flag && item.find('{') != std::string_view::npos) {
      if (has_range) throw UsageError("{} has both a size and a range; name the range in sizes too", in_quotes(item));
      has_sizes_ = true;
      add_item(WithSizes{std::string(item)}, 1);
    } else if (!has_range) {
      add_item(parse_value(item, *spec_), 1);
    } else {
      add_ranges(lower_case(item));
    }
  }
}

void ValueList::add_list(Shared list) {
  const std::uint64_t count = list->size();
  has_sizes_ = has_sizes_ || list->has_sizes_;
  add_item(std::move(list), count);
}

void ValueList::add_item(decltype(Item::content) content, std::uint64_t count) {
  const auto* list = std::get_if<Shared>(&content);
  const std::uint64_t written = list != nullptr ? (*list)->written_ : 1;
  items_.push_back({size_, written_, std::move(content)});
  written_ += written;
  size_ += count;
  check_case_count(static_cast<double>(use_ == Use::draws ? written_ : size_));
  size_ = std::min(size_, max_cases + 1);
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
    if (use_ != Use::draws) check_case_count(count + static_cast<double>(size_));
    if (steps >= 1ULL << 48U) throw UsageError("the range {} is too long; the limit is 2^48", in_quotes(part));
    parts.push_back({.first = first, .count = steps + 1});
  }
  // Both ends are parsed now, so that a bad one is found before the sweep.
  static_cast<void>(expand(parts, 0));
  static_cast<void>(joined(parts, [&](std::size_t i) { return parts[i].count - 1; }));
  add_item(std::move(parts), static_cast<std::uint64_t>(std::min<double>(count, max_cases + 1)));
}

/// `step_of` is asked for each part that is a range, from the last to the first.
Value ValueList::joined(const Parts& parts, const std::function<std::uint64_t(std::size_t)>& step_of) const {
  std::vector<std::string> texts(parts.size());
  for (std::size_t i = parts.size(); i-- > 0;) {
    const Part& part = parts[i];
    texts[i] = part.count == 0 ? part.text : std::to_string(part.first + static_cast<std::int64_t>(step_of(i)));
  }
  return parse_value(join(texts, separator_of(spec_->kind)), *spec_);
}

Value ValueList::expand(const Parts& parts, std::uint64_t index) const {
  return joined(parts, [&](std::size_t i) { return std::exchange(index, index / parts[i].count) % parts[i].count; });
}

Value ValueList::at(std::uint64_t index) const {
  NamedSizes no_sizes;
  return at(index, no_sizes);
}

Value ValueList::at(std::uint64_t index, NamedSizes& sizes) const {
  const Item& item = *std::prev(std::ranges::upper_bound(items_, index, {}, &Item::start));
  if (const auto* parts = std::get_if<Parts>(&item.content)) return expand(*parts, index - item.start);
  if (const auto* list = std::get_if<Shared>(&item.content)) return (*list)->at(index - item.start, sizes);
  if (const auto* text = std::get_if<WithSizes>(&item.content))
    return parse_value(with_sizes(text->text, sizes), *spec_);
  return std::get<Value>(item.content);
}

Value ValueList::draw(const Random& random, NamedSizes& sizes) const {
  const Item& item = *std::prev(std::ranges::upper_bound(items_, random.below(0, written_), {}, &Item::written_before));
  if (const auto* list = std::get_if<Shared>(&item.content)) return (*list)->draw(random.stream(0), sizes);
  if (const auto* text = std::get_if<WithSizes>(&item.content))
    return parse_value(with_sizes(text->text, sizes), *spec_);
  const auto* parts = std::get_if<Parts>(&item.content);
  if (parts == nullptr) return std::get<Value>(item.content);
  return joined(*parts, [&](std::size_t i) {
    const Part& part = (*parts)[i];
    return part.first > 0 ? log_uniform_step(random.bits(i + 1), part.first, part.count)
                          : random.below(i + 1, part.count);
  });
}

void ValueList::check_sizes(NamedSizes& sizes) const {
  if (!has_sizes_) return;
  for (const Item& item : items_) {
    if (const auto* list = std::get_if<Shared>(&item.content)) (*list)->check_sizes(sizes);
    if (const auto* text = std::get_if<WithSizes>(&item.content)) parse_value(with_sizes(text->text, sizes), *spec_);
  }
  sizes.used.clear();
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
