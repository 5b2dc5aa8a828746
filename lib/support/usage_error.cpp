#include "support/usage_error.h"

#include <algorithm>
#include <numeric>

#include "support/text.h"

namespace opsweep {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string suggestion(std::string_view typed, const std::vector<std::string>& names) {
  const std::string wanted = normal_name(typed.substr(0, 64));
  std::size_t best = std::min(wanted.size(), std::max<std::size_t>(wanted.size() / 3, 2) + 1);
  std::string text;
  for (const std::string& name : names) {
    const std::size_t distance = edit_distance(wanted, normal_name(name));
    if (distance >= best) continue;
    best = distance;
    text = fmt::format("; did you mean \"{}\"?", name);
  }
  return text;
}

std::string match_name(std::string_view typed, const std::vector<std::string>& names, std::string_view owner,
                       std::string_view kind) {
  const auto found = std::ranges::find(names, normal_name(typed));
  if (found != names.end()) return *found;
  throw UsageError("{} has no {} {} (it has: {}){}", owner, kind, in_quotes(typed), join(names, ", "),
                   suggestion(typed, names));
}

}  // namespace opsweep
