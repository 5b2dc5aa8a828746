#include "report/causes.h"

#include <algorithm>
#include <regex>
#include <set>

#include "support/json.h"
#include "support/text.h"

namespace opsweep {
namespace {

/// A result's keys, with their values as they are typed.
using TypedParams = std::map<std::string, std::string>;

std::string typed_value(const std::string& key, const Json& value) {
  if (value.is_string()) return value;
  if (!value.is_structured()) return to_text(value);
  std::vector<std::string> parts;
  for (const Json& part : value) parts.push_back(part.is_string() ? part.get<std::string>() : to_text(part));
  return join(parts, key.ends_with("shape") ? "x" : ":");
}

TypedParams typed_params(const Result& result) {
  const Json params = Json::parse(result.params.empty() ? "{}" : result.params);
  TypedParams typed;
  for (const auto& item : params.items()) typed[item.key()] = typed_value(item.key(), item.value());
  return typed;
}

/// The product of the positive integers among the values, which are the dimensions above all.
double size_of_case(const Result& result) {
  double size = 1;
  for (const Json& value : Json::parse(result.params.empty() ? "{}" : result.params)) {
    if (value.is_object()) continue;
    for (const Json& number : value) size *= number.is_number_unsigned() ? std::max(number.get<double>(), 1.0) : 1;
  }
  return size;
}

/// Wrong values are all of one kind: their diagnosis changes with the size of a case. Any other reason counts without
/// its numbers and without the call that showed it.
std::string kind_of_reason(const Result& result) {
  static const std::regex wrong_values("elements (is|are) wrong");
  static const std::regex particulars(
      R"(^(a later call|timed call|with \d+ threads|on its probe)[^:]*: |[-\d.,x ]*\d)");
  const std::string first_line =
      result.reason.substr(0, std::min<std::size_t>(result.reason.find_first_of("\n;"), 200));
  if (!std::regex_search(first_line, wrong_values)) return std::regex_replace(first_line, particulars, "");
  static const std::regex hint("wrote nothing|gave the output|gave an earlier output|is misaligned");
  return std::regex_search(first_line, hint) ? "only in a later call" : "";
}

/// Picks keys one by one, each time the one whose values leave the fewest passes beside the failures.
std::vector<std::string> shared_values(const std::vector<const Result*>& failures, std::vector<TypedParams> passes) {
  constexpr std::size_t most_values = 2;
  constexpr std::size_t most_keys = 3;
  std::map<std::string, std::set<std::string>> values;
  std::map<std::string, std::size_t> holders;
  for (const Result* failure : failures) {
    for (const auto& [key, value] : typed_params(*failure)) {
      values[key].insert(value);
      ++holders[key];
    }
  }
  // A value that only one or two failures have says nothing about their cause.
  std::erase_if(values, [&](const auto& entry) {
    const std::size_t count = entry.second.size();
    return holders[entry.first] < failures.size() || count > most_values || failures.size() < 2 * count;
  });
  std::vector<std::string> shared;
  while (shared.size() < most_keys && !values.empty() && !passes.empty()) {
    const auto differs_in = [](const auto& entry) {
      return [&entry](const TypedParams& pass) {
        const auto own = pass.find(entry.first);
        return own == pass.end() || !entry.second.contains(own->second);
      };
    };
    const auto best = std::ranges::max_element(
        values, {}, [&](const auto& entry) { return std::ranges::count_if(passes, differs_in(entry)); });
    const std::size_t before = passes.size();
    if (2 * std::erase_if(passes, differs_in(*best)) < before) break;
    shared.push_back(best->first + "=" + join({best->second.begin(), best->second.end()}, ","));
    values.erase(best);
  }
  return shared;
}

/// An even sample, since a sweep can have a million.
std::vector<TypedParams> passes_beside(const Report& report, const Result& failure) {
  constexpr std::size_t most = 2000;
  std::vector<const Result*> all;
  for (const Result& result : report.results) {
    if (result.status == Status::pass && result.op == failure.op && result.backend == failure.backend &&
        !is_rejection(result))
      all.push_back(&result);
  }
  std::vector<TypedParams> sample;
  for (std::size_t i = 0; i < all.size(); i += all.size() / most + 1) sample.push_back(typed_params(*all[i]));
  return sample;
}

}  // namespace

std::vector<Cause> causes_of(const Report& report) {
  using Kind = std::tuple<Status, std::string, std::string>;
  std::map<std::pair<std::string, std::string>, std::map<Kind, std::vector<const Result*>>> groups;
  for (const Result& result : report.results) {
    if (is_failure(result.status))
      groups[{result.backend, result.op}][{result.status, kind_of_reason(result), result.meets}].push_back(&result);
  }
  std::vector<Cause> causes;
  for (const auto& [place, by_kind] : groups) {
    const std::vector<TypedParams> passes = passes_beside(report, *by_kind.begin()->second.front());
    for (const auto& [kind, failures] : by_kind) {
      const Result* smallest = std::ranges::min(
          failures, {}, [](const Result* result) { return std::pair(size_of_case(*result), result->id.size()); });
      causes.push_back({failures.size(), smallest, shared_values(failures, passes)});
    }
  }
  std::ranges::stable_sort(causes, std::greater{}, &Cause::count);
  return causes;
}

std::string headline_of(const Cause& cause) {
  const Result& result = *cause.smallest;
  const bool one = cause.count == 1;
  std::string text = fmt::format("{} {} of {} on {}", cause.count, one ? "case" : "cases", result.op, result.backend);
  if (!cause.shared.empty()) text += ", all with " + join(cause.shared, " and ");
  if (!result.meets.empty() && result.meets != meets_none && result.meets != meets_unknown)
    text += fmt::format("; {} with {}", one ? "it passes" : "they pass", result.meets);
  return text;
}

}  // namespace opsweep
