#include "support/value_text.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <utility>

#include "support/usage_error.h"

namespace opsweep {
namespace {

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
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 14> type_aliases{
      {{"float32", "f32"},
       {"float", "f32"},
       {"fp32", "f32"},
       {"float16", "f16"},
       {"half", "f16"},
       {"fp16", "f16"},
       {"bfloat16", "bf16"},
       {"float8_e4m3fn", "f8_e4m3"},
       {"float8_e5m2", "f8_e5m2"},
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

}  // namespace opsweep
