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

Json params_of(const Result& result) { return Json::parse(result.params.empty() ? "{}" : result.params); }

TypedParams typed_params(const Json& params) {
  TypedParams typed;
  for (const auto& item : params.items()) typed[item.key()] = typed_value(item.key(), item.value());
  return typed;
}

/// The product of the positive integers among the values, which are the dimensions above all.
double size_of_case(const Json& params) {
  double size = 1;
  for (const Json& value : params) {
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

/// A cause while its failures come in.
struct Gathering {
  /// Failures with more values of a key than this do not share it.
  static constexpr std::size_t most_values = 2;

  void add(const Result& failure) {
    const Json params = params_of(failure);
    const std::pair size(size_of_case(params), failure.id.size());
    if (cause.count++ == 0 || size < smallest_size) {
      cause.smallest = failure;
      smallest_size = size;
    }
    for (const auto& [key, value] : typed_params(params)) {
      if (values[key].size() <= most_values) values[key].insert(value);
      ++holders[key];
    }
  }

  Cause cause;
  std::pair<double, std::size_t> smallest_size;
  std::map<std::string, std::set<std::string>> values;
  std::map<std::string, std::size_t> holders;
};

/// Picks keys one by one, each time the one whose values leave the fewest passes beside the failures.
std::vector<std::string> shared_values(Gathering& failures, std::vector<TypedParams> passes) {
  constexpr std::size_t most_keys = 3;
  auto& values = failures.values;
  // A value that only one or two failures have says nothing about their cause.
  std::erase_if(values, [&](const auto& entry) {
    const std::size_t count = entry.second.size();
    const std::size_t all = failures.cause.count;
    return failures.holders[entry.first] < all || count > Gathering::most_values || all < 2 * count;
  });
  std::vector<std::string> shared;
  while (shared.size() < most_keys && !values.empty() && !passes.empty()) {
    const auto differs_in = [](const auto& entry) {
      return [&entry](const TypedParams& pass) {
        const auto own = pass.find(entry.first);
        return own == pass.end() || !entry.second.contains(own->second);
      };
    };
    // A shape often only marks the group of cases that has the real cause, so it must do far better than another key.
    const auto best = std::ranges::max_element(values, {}, [&](const auto& entry) {
      return std::ranges::count_if(passes, differs_in(entry)) * (entry.first.ends_with("shape") ? 2 : 3);
    });
    const std::size_t before = passes.size();
    if (2 * std::erase_if(passes, differs_in(*best)) < before) break;
    shared.push_back(best->first + "=" + join({best->second.begin(), best->second.end()}, ","));
    values.erase(best);
  }
  return shared;
}

/// The parameters of an even sample of passes, since a sweep can have a million.
class PassSample {
 public:
  void add(const Result& pass) {
    if (seen_++ % step_ != 0) return;
    kept_.push_back(pass.params);
    if (kept_.size() < most) return;
    for (std::size_t i = 1; i < most / 2; ++i) kept_[i] = std::move(kept_[2 * i]);
    kept_.resize(most / 2);
    step_ *= 2;
  }

  [[nodiscard]] std::vector<TypedParams> typed() const {
    std::vector<TypedParams> all;
    all.reserve(kept_.size());
    for (const std::string& params : kept_) all.push_back(typed_params(params_of({.params = params})));
    return all;
  }

 private:
  static constexpr std::size_t most = 2048;
  std::vector<std::string> kept_;
  std::size_t seen_ = 0;
  std::size_t step_ = 1;
};

}  // namespace

std::string cause_key(const Result& failure) {
  return key_of(failure.backend, failure.op, name_of(failure.status), kind_of_reason(failure), failure.meets);
}

std::vector<Cause> causes_of(const Report& report) {
  if (report.counts().failures() == 0) return {};
  struct Place {
    std::map<std::string, Gathering> failures;
    PassSample passes;
  };
  std::map<std::pair<std::string, std::string>, Place> places;
  for (const Result& result : report.results) {
    Place& place = places[{result.backend, result.op}];
    if (is_failure(result.status)) place.failures[cause_key(result)].add(result);
    if (result.status == Status::pass && !is_rejection(result)) place.passes.add(result);
  }
  std::vector<Cause> causes;
  for (auto& [where, place] : places) {
    if (place.failures.empty()) continue;
    const std::vector<TypedParams> passes = place.passes.typed();
    for (auto& [key, failures] : place.failures) {
      failures.cause.shared = shared_values(failures, passes);
      causes.push_back(std::move(failures.cause));
    }
  }
  std::ranges::stable_sort(causes, std::greater{}, &Cause::count);
  return causes;
}

std::string headline_of(const Cause& cause) {
  const Result& result = cause.smallest;
  const bool one = cause.count == 1;
  std::string text = fmt::format("{} {} of {} on {}", cause.count, one ? "case" : "cases", result.op, result.backend);
  if (!cause.shared.empty()) text += ", all with " + join(cause.shared, " and ");
  if (!result.meets.empty() && result.meets != meets_none && result.meets != meets_unknown)
    text += fmt::format("; {} with {}", one ? "it passes" : "they pass", result.meets);
  return text;
}

}  // namespace opsweep
