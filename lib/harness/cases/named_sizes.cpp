#include "harness/cases/named_sizes.h"

#include "support/text.h"
#include "support/usage_error.h"
#include "support/value_text.h"

namespace opsweep {
namespace {

std::int64_t read_factor(std::string_view text, NamedSizes& sizes) {
  if (const std::optional<std::int64_t> number = read_all<std::int64_t>(text)) return *number;
  const std::string key = size_key(text);
  if (!sizes.values.has(key)) {
    if (sizes.values.size() == 0) throw UsageError(R"({} needs "sizes" in its group)", in_quotes(key));
    match_name(key, names_of(sizes.values), "the group", "size");
  }
  sizes.used.push_back(key);
  return sizes.values.get<std::int64_t>(key);
}

std::int64_t read_sum(std::string_view text, NamedSizes& sizes) {
  std::int64_t sum = 0;
  bool overflow = false;
  for (const std::string_view term : split(text, "+")) {
    std::int64_t product = 1;
    for (const std::string_view factor : split(term, "*"))
      overflow |= __builtin_mul_overflow(product, read_factor(factor, sizes), &product);
    overflow |= __builtin_add_overflow(sum, product, &sum);
  }
  if (overflow) throw UsageError("{} is not a 64-bit integer", in_quotes(text));
  return sum;
}

}  // namespace

std::string size_key(std::string_view name) {
  name = trim(name);
  if (name.starts_with('{') && name.ends_with('}')) name = name.substr(1, name.size() - 2);
  return "{" + normal_name(name) + "}";
}

std::string with_sizes(std::string_view text, NamedSizes& sizes) {
  std::string plain;
  std::size_t done = 0;
  for (std::size_t open = text.find('{'); open != std::string_view::npos; open = text.find('{', done)) {
    const std::size_t close = text.find('}', open);
    if (close == std::string_view::npos) throw UsageError("{} lacks a closing brace", in_quotes(text));
    plain += text.substr(done, open - done);
    plain += std::to_string(read_sum(text.substr(open + 1, close - open - 1), sizes));
    done = close + 1;
  }
  return plain.append(text.substr(done));
}

}  // namespace opsweep
