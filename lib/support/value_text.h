// Values as users type them. Every parse function throws UsageError.
#pragma once

#include <opsweep/params.h>

#include <charconv>

#include "support/text.h"

namespace opsweep {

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

std::int64_t parse_integer(std::string_view text);
/// A decimal number, or a fraction such as 1/256.
double parse_number(std::string_view text);
Value parse_value(std::string_view text, const ParamSpec& spec);

}  // namespace opsweep
