#include "io/known_failures.h"

#include <fnmatch.h>

#include <algorithm>

#include "harness/cases/dataset.h"
#include "io/files.h"
#include "support/json.h"
#include "support/text.h"

namespace opsweep {
namespace {

using Entry = KnownFailures::Entry;
using Words = std::vector<std::string>;

/// Only * and ? are special: names of devices hold brackets.
std::string pattern_of(std::string_view text) {
  std::string pattern;
  for (const char letter : text) pattern.append(letter == '[' || letter == '\\' ? "\\" : "").push_back(letter);
  return pattern;
}

std::string containing(std::string_view text) { return "*" + pattern_of(text) + "*"; }

/// A whole id may be spelled in any way that `run` takes. Other text is a pattern, or a name in a vector folder.
std::string id_pattern(std::string_view text) {
  const Words ops = names_of(all_operator_keys());
  const bool whole = text.find_first_of("*?") == std::string_view::npos && (text.find('=') != std::string_view::npos) &&
                     std::ranges::find(ops, normal_name(split(text, "/").front())) != ops.end();
  return pattern_of(whole ? parse_case_id(text).id : text);
}

/// The strings under `key`, each through `convert`. Commas separate them too, unless they are free text.
template <class Convert>
auto read_list(const Node& entry, std::string_view key, Convert convert) {
  std::vector<decltype(convert(""))> all;
  const std::optional<Node> list = entry.find(key);
  if (!list) return all;
  for (const Node& item : list->items()) {
    const std::string text = item.spelled(ParamKind::choice);
    const bool free_text = key == "device" || key == "driver";
    for (const std::string_view word : free_text ? std::vector{trim(text)} : split(text, ",")) {
      if (word.empty()) item.fail("a value is empty");
      all.push_back(item.placing([&] { return convert(word); }));
    }
  }
  if (all.empty()) list->fail("the list is empty; leave the key out to mean any");
  return all;
}

Status parse_status(std::string_view text) {
  const std::string name = match_name(text, {"fail", "crash", "timeout", "unsupported"}, "a known failure", "status");
  constexpr auto names = choice_names(Status{});
  return static_cast<Status>(std::ranges::find(names, name) - names.begin());
}

Condition read_condition(const std::string& key, const Node& values, const std::vector<const OperatorKeys*>& ops) {
  ParamKind kind = ParamKind::quantization;  // Takes the most spellings, so that a wrong key is what is reported.
  for (const OperatorKeys* op : ops) {
    if (const ParamSpec* spec = op->find(normal_name(key))) kind = spec->kind;
  }
  const Json& json = values.json();
  if (json.is_array() && json.empty()) values.fail("the list is empty; leave the key out to mean any");
  if (kind >= ParamKind::shape && json.is_array() && json.size() > 1 && std::ranges::all_of(json, &Json::is_number))
    values.fail(fmt::format("{} is ambiguous: write \"{}\" for one value", to_text(json), values.spelled(kind)));
  Words words;
  for (const Node& item : values.items()) words.push_back(item.spelled(kind));
  return values.placing([&] { return Condition(key, words, ops); });
}

std::vector<Condition> read_conditions(const Node& where, const Words& op_names) {
  std::vector<const OperatorKeys*> ops;
  for (const std::string& name : op_names.empty() ? names_of(all_operator_keys()) : op_names)
    ops.push_back(&operator_keys(name));
  std::vector<Condition> conditions;
  Words keys;
  for (const auto& [key, values] : where.members()) {
    conditions.push_back(read_condition(key, values, ops));
    keys.push_back(normal_name(key));
  }
  where.allow_keys(keys);  // Finds a key that is repeated in another letter case.
  return conditions;
}

Entry read_entry(const Node& node) {
  node.allow_keys({"reason", "id", "op", "where", "backend", "variant", "device", "driver", "status"});
  Entry entry{.place = node.place(),
              .reason = std::string(trim(node.at("reason").text())),
              .ops = read_list(node, "op", [](std::string_view name) { return operator_keys(name).name; }),
              .statuses = read_list(node, "status", parse_status),
              .ids = read_list(node, "id", id_pattern),
              .backends = read_list(node, "backend", pattern_of),
              .variants = read_list(node, "variant", pattern_of),
              .devices = read_list(node, "device", containing),
              .drivers = read_list(node, "driver", containing)};
  if (const std::optional<Node> where = node.find("where")) entry.conditions = read_conditions(*where, entry.ops);
  if (entry.reason.empty()) node.fail("the reason is empty");
  if (entry.ids.empty() && entry.ops.empty() && entry.conditions.empty())
    node.fail(R"(say which cases fail, with "id", "op" or "where" ("id": "*" is all of them))");
  return entry;
}

bool fits(const Words& patterns, const std::string& text) {
  return patterns.empty() || std::ranges::any_of(patterns, [&](const std::string& pattern) {
           return fnmatch(pattern.c_str(), text.c_str(), FNM_CASEFOLD) == 0;
         });
}

bool covers(const Entry& entry, const Case& one, const BackendInfo& backend, const Result& result) {
  return (entry.ops.empty() || std::ranges::find(entry.ops, result.op) != entry.ops.end()) &&
         (fits(entry.ids, one.name) || (one.id != one.name && fits(entry.ids, one.id))) &&
         (fits(entry.backends, backend.name) || fits(entry.backends, backend.name.substr(0, backend.name.find(':')))) &&
         fits(entry.variants, result.variant) && fits(entry.devices, backend.device) &&
         fits(entry.drivers, backend.driver) &&
         std::ranges::all_of(entry.conditions, [&](const Condition& condition) { return condition.holds(one); });
}

}  // namespace

void KnownFailures::add_file(const std::string& path) {
  const std::string text = read_file(path, max_dataset_bytes);
  at_place(path, [&] {
    const Json json = parse_json(text);
    const Node root(json);
    root.check_schema("opsweep-known");
    root.allow_keys({"$schema", "schema", "failures"});
    for (const Node& node : root.at("failures").items()) {
      Entry& entry = entries_.emplace_back(read_entry(node));
      entry.place.insert(0, path + " ");
      for (const std::string& pattern : entry.ids.empty() ? Words{""} : entry.ids) {
        const std::string start = lower_case(pattern.substr(0, pattern.find_first_of("*?\\")));
        by_start_[start].push_back(entries_.size() - 1);
        start_lengths_.insert(start.size());
      }
    }
  });
}

std::set<std::size_t> KnownFailures::candidates(const Case& one) const {
  std::set<std::size_t> found;
  for (const std::string& name : std::set{lower_case(one.name), lower_case(one.id)}) {
    for (const std::size_t length : start_lengths_) {
      if (length > name.size()) break;
      if (const auto listed = by_start_.find(name.substr(0, length)); listed != by_start_.end())
        found.insert(listed->second.begin(), listed->second.end());
    }
  }
  return found;
}

void KnownFailures::apply(const Case& one, const BackendInfo& backend, Result& result) {
  // A rejection passes without the backend, and so says nothing about a failure.
  if (result.status == Status::pass && one.expects_rejection()) return;
  for (const std::size_t index : candidates(one)) {
    Entry& entry = entries_[index];
    if (!covers(entry, one, backend, result)) continue;
    entry.matched = true;
    const bool is_listed = std::ranges::find(entry.statuses, result.status) != entry.statuses.end();
    const bool expected = is_listed || (entry.statuses.empty() && is_failure(result.status));
    if (!result.known && (expected || result.status == Status::pass))
      result.known = {entry.reason, result.status, is_listed};
  }
  if (result.known && result.status != Status::pass) result.status = Status::known;
}

std::vector<std::string> KnownFailures::unmatched() const {
  std::vector<std::string> places;
  for (const Entry& entry : entries_) {
    if (!entry.matched) places.push_back(entry.place);
  }
  return places;
}

}  // namespace opsweep
