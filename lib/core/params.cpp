#include <opsweep/param_table.h>

#include <algorithm>
#include <utility>

#include "core/check.h"

namespace opsweep {
namespace {

struct Speller {
  ParamKind kind;

  std::string operator()(bool value) const { return value ? "true" : "false"; }
  std::string operator()(std::int64_t value) const { return std::to_string(value); }
  // Adding 0 turns -0 into 0, so that equal values have one spelling.
  std::string operator()(float value) const { return fmt::format("{}", value + 0.0F); }
  std::string operator()(const std::string& value) const { return value; }
  std::string operator()(const Quantization& value) const { return to_string(value); }

  template <class Item>
  std::string operator()(const std::vector<Item>& items) const {
    if constexpr (std::is_integral_v<Item>) {
      if (kind == ParamKind::shape) return to_string(items);
    }
    std::string text;
    for (const Item item : items) text.append(text.empty() ? "" : ":").append((*this)(item));
    return text;
  }
};

}  // namespace

std::string to_string(const Value& value, ParamKind kind) { return std::visit(Speller{kind}, value); }

Params::Params(std::initializer_list<Entry> entries) {
  for (const Entry& entry : entries) set(entry.name, entry.value);
}

const Value* Params::find(std::string_view name) const {
  const auto found = std::ranges::find(entries_, name, &Entry::name);
  return found == entries_.end() ? nullptr : &found->value;
}

void Params::set(std::string_view name, Value value) {
  const auto found = std::ranges::find(entries_, name, &Entry::name);
  if (found == entries_.end()) {
    entries_.push_back({std::string(name), std::move(value)});
  } else {
    found->value = std::move(value);
  }
}

void Params::erase(std::string_view name) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.name == name; });
}

void Params::throw_unreadable(std::string_view name) const {
  throw InvalidArgument(fmt::format("{} {}", name, has(name) ? "holds the wrong kind of value" : "is required"));
}

namespace detail {

std::size_t choice_index(const Params& params, std::string_view name, std::span<const std::string_view> choices) {
  const auto& chosen = params.get<std::string>(name);
  const auto found = std::ranges::find(choices, chosen);
  if (found != choices.end()) return static_cast<std::size_t>(found - choices.begin());
  throw InvalidArgument(
      fmt::format("{} cannot be \"{}\" (use {})", name, chosen, comma_list(choices, std::identity{})));
}

int narrow(std::string_view name, std::int64_t value) {
  require(std::in_range<int>(value), "{} {} does not fit in 32 bits", name, value);
  return static_cast<int>(value);
}

void check_length(std::string_view name, std::size_t length, std::size_t wanted) {
  require(length == wanted, "{} takes {} values, not {}", name, wanted, length);
}

}  // namespace detail
}  // namespace opsweep
