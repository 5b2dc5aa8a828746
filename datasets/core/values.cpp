#include "datasets/core/values.h"

#include <algorithm>
#include <cfloat>
#include <charconv>
#include <cmath>
#include <utility>

#include "datasets/core/text.h"
#include "datasets/core/usage_error.h"

namespace opsweep {
namespace {

/// All of `text` as a T, whatever the locale.
template <class T>
std::optional<T> read_all(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

float parse_float(std::string_view text) {
  if (const std::optional<float> direct = read_all<float>(text)) return std::isnan(*direct) ? NAN : *direct + 0.0F;
  const double value = parse_number(text);
  const auto narrowed = static_cast<float>(std::clamp<double>(value, -FLT_MAX, FLT_MAX));
  if (!(std::abs(value) <= FLT_MAX) || (narrowed == 0 && value != 0))
    throw UsageError("{} does not fit in a float32", in_quotes(text));
  return narrowed + 0.0F;
}

bool parse_boolean(std::string_view text) {
  const std::string word = normal_name(text);
  if (word != "true" && word != "false") throw UsageError("{} is neither true nor false", in_quotes(text));
  return word == "true";
}

std::string parse_choice(std::string_view text, const ParamSpec& spec) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 11> type_aliases{
      {{"float32", "f32"},
       {"float", "f32"},
       {"fp32", "f32"},
       {"float16", "f16"},
       {"half", "f16"},
       {"fp16", "f16"},
       {"int32", "s32"},
       {"uint8", "qasymm8"},
       {"int8", "qasymm8_signed"},
       {"uint16", "qasymm16"},
       {"int16", "qsymm16"}}};
  if (spec.name.ends_with("dtype")) {
    const std::string word = normal_name(text);
    for (const auto& [alias, name] : type_aliases) {
      if (word == alias) text = name;
    }
  }
  return match_name(text, spec.choices, spec.name, "value");
}

Shape parse_shape(std::string_view text) {
  const std::string lower = lower_case(trim(text));
  Shape shape;
  if (lower == "scalar") return shape;
  for (const std::string_view part : split(lower, "x")) {
    const std::optional<std::int64_t> size = read_all<std::int64_t>(part);
    if (!size) throw UsageError("{} is not a shape (write it as 8x1000)", in_quotes(text));
    shape.push_back(*size);
  }
  if (shape.size() > max_rank)
    throw UsageError("{} has rank {}; the limit is {}", in_quotes(text), shape.size(), max_rank);
  return shape;
}

template <class Item>
std::vector<Item> parse_tuple(std::string_view text, const ParamSpec& spec, Item (*parse_item)(std::string_view)) {
  const std::vector<std::string_view> parts = split(text, ":");
  if (spec.length != 0 && parts.size() != spec.length) {
    throw UsageError("{} takes {} numbers joined by ':', not {}", spec.name, spec.length, in_quotes(text));
  }
  std::vector<Item> items(parts.size());
  std::ranges::transform(parts, items.begin(), parse_item);
  return items;
}

Quantization parse_quantization(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ":");
  if (parts.size() != 2)
    throw UsageError("{} is not a quantization (write SCALE:OFFSET, as in 1/256:-128)", in_quotes(text));
  const std::int64_t offset = parse_integer(parts[1]);
  if (!std::in_range<std::int32_t>(offset)) throw UsageError("offset {} is out of range (use -65535 to 65535)", offset);
  return {parse_float(parts[0]), static_cast<std::int32_t>(offset)};
}

std::string_view separator_of(ParamKind kind) { return kind == ParamKind::shape ? "x" : ":"; }

}  // namespace

std::int64_t parse_integer(std::string_view text) {
  if (const std::optional<std::int64_t> value = read_all<std::int64_t>(text)) return *value;
  // Programs that write JSON often give 2 as 2.0.
  const std::optional<double> real = read_all<double>(text);
  if (real && std::abs(*real) <= 0x1p53 && *real == std::trunc(*real)) return static_cast<std::int64_t>(*real);
  throw UsageError("{} is not {}", in_quotes(text),
                   real && std::abs(*real) > 0x1p53 ? "a 64-bit integer" : "an integer");
}

double parse_number(std::string_view text) {
  const std::size_t slash = text.find('/');
  const std::optional<double> top = read_all<double>(text.substr(0, slash));
  const std::optional<double> bottom = slash == std::string_view::npos ? 1.0 : read_all<double>(text.substr(slash + 1));
  if (!top || !bottom) throw UsageError("{} is not a number (write it as 0.5, 1e-3 or 1/256)", in_quotes(text));
  if (*bottom == 0) throw UsageError("{} divides by zero", in_quotes(text));
  return *top / *bottom;
}

Value parse_value(std::string_view text, const ParamSpec& spec) {
  switch (spec.kind) {
    case ParamKind::boolean: return parse_boolean(text);
    case ParamKind::integer: return parse_integer(text);
    case ParamKind::real: return parse_float(text);
    case ParamKind::choice: return parse_choice(text, spec);
    case ParamKind::shape: return parse_shape(text);
    case ParamKind::integers: return parse_tuple(text, spec, parse_integer);
    case ParamKind::reals: return parse_tuple(text, spec, parse_float);
    case ParamKind::quantization: break;
  }
  return parse_quantization(text);
}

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
