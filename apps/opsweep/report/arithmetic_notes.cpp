#include "report/arithmetic_notes.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.h"

namespace opsweep {
namespace {

using CountsByText = std::map<std::string, std::uint64_t>;

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

/// Empty if no arithmetic would pass any of them, which each failure says itself.
std::string meets_remark(const std::string& backend, const CountsByText& by_meets) {
  std::vector<std::pair<std::string, std::uint64_t>> commonest_first(by_meets.begin(), by_meets.end());
  std::ranges::stable_sort(commonest_first, std::greater{}, [](const auto& entry) { return entry.second; });
  std::uint64_t wrong = 0;
  std::vector<std::string> parts;
  for (const auto& [meets, count] : commonest_first) {
    wrong += count;
    if (meets != meets_none && meets != meets_unknown)
      parts.push_back(fmt::format("{} {}as {}", count, parts.empty() ? "would pass " : "", meets));
  }
  if (parts.empty()) return "";
  if (const auto none = by_meets.find(std::string(meets_none)); none != by_meets.end())
    parts.push_back(fmt::format("{} under no arithmetic", none->second));
  if (const auto unknown = by_meets.find(std::string(meets_unknown)); unknown != by_meets.end())
    parts.push_back(fmt::format("{} cannot be told", unknown->second));
  return fmt::format("{}: of {}, {}", backend, counted(wrong, "wrong result"), join(parts, "; "));
}

}  // namespace

std::string allowance_mark(const Result& result) {
  return (result.tolerance.empty() ? "" : ", only " + result.tolerance) +
         (is_declared(result.arithmetic) ? ", under " + result.arithmetic : "");
}

std::string describe_meets(const Result& result) {
  if (result.meets.empty()) return "";
  const std::string wrong =
      "wrong for " + (is_declared(result.arithmetic) ? result.arithmetic : "the default arithmetic");
  if (result.meets == meets_none) return wrong + ", and no looser one explains it";
  if (result.meets == meets_unknown) return wrong + "; on these inputs a looser one cannot be told from a lost term";
  return wrong + "; passes as " + result.meets;
}

std::vector<std::string> arithmetic_remarks(const Report& report) {
  std::map<std::string, CountsByText> judged_under;
  std::map<std::string, CountsByText> meets;
  for (const Result& result : report.results) {
    if (is_declared(result.arithmetic)) ++judged_under[result.backend][result.arithmetic];
    if (!result.meets.empty()) ++meets[result.backend][result.meets];
  }
  std::vector<std::string> lines;
  const char* source = report.context.arithmetic.empty() ? "as it declares" : "as --arithmetic says";
  for (const auto& [backend, by_arithmetic] : judged_under) {
    for (const auto& [arithmetic, count] : by_arithmetic)
      lines.push_back(fmt::format("{}: {} judged under {}, {}", backend, counted(count, "result"), arithmetic, source));
  }
  for (const auto& [backend, by_meets] : meets) {
    if (std::string line = meets_remark(backend, by_meets); !line.empty()) lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace opsweep
