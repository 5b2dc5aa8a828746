#include "select/candidates.h"

#include <algorithm>

#include "io/files.h"
#include "io/vector_folder.h"
#include "select/builtin_datasets.h"
#include "support/text.h"
#include "support/usage_error.h"

namespace opsweep {
namespace {

void check_combination(const SelectionOptions& options) {
  if (!options.dataset.empty() && !options.vectors.empty()) throw UsageError("give --dataset or --vectors, not both");
  if (options.mode && !options.vectors.empty()) throw UsageError("a vector folder has no modes; leave --mode out");
  if (options.parameters.empty()) return;
  const auto& [key, text] = options.parameters.front();
  if (options.mode || !options.dataset.empty() || !options.vectors.empty()) {
    throw UsageError(
        "{} makes cases of its own, so it cannot go with --mode, --dataset or --vectors; to pick among those cases, "
        "use --where {}",
        flag_of(key), shell_word(key + "=" + text));
  }
  if (std::ranges::any_of(options.targets, looks_like_case_id)) {
    throw UsageError("{} cannot go with a case id, which says everything itself; change the id", flag_of(key));
  }
}

bool contains(const std::vector<const OperatorKeys*>& operators, const OperatorKeys& op) {
  return std::ranges::find(operators, &op) != operators.end();
}

bool is_dimension(const OperatorKeys& op, const ValueList& list) {
  return list.spec().kind == ParamKind::integer &&
         std::ranges::count(op.recipe.keys, list.spec().name, &ParamSpec::name) > 0;
}

double size_at(const ValueList& list, std::uint64_t index) {
  return static_cast<double>(std::get<std::int64_t>(list.at(index)));
}

double largest_size(const ValueList& list) {
  double largest = 1;
  for (std::uint64_t i = 0; i < list.size(); ++i) largest = std::max(largest, size_at(list, i));
  return largest;
}

/// The steps that are small enough beside dimensions whose sizes multiply to `given`.
Group::Axis affordable_steps(const OperatorKeys& op, const Group::Axis& steps, double given) {
  constexpr double most_elements = 1 << 18;
  constexpr double always_small = 8;
  const double limit = std::max(always_small, most_elements / given);
  Group::Axis kept;
  for (const ValueList& list : steps) kept.emplace_back(list.spec());
  for (std::uint64_t step = 0; step < steps.front().size(); ++step) {
    const auto is_too_large = [&](const ValueList& list) {
      return is_dimension(op, list) && size_at(list, step) > limit;
    };
    if (std::ranges::any_of(steps, is_too_large)) continue;
    for (std::size_t i = 0; i < steps.size(); ++i) kept[i].add(to_string(steps[i].at(step), steps[i].spec().kind));
  }
  return kept;
}

Group product_of_flags(const OperatorKeys& op, const SelectionOptions& options) {
  Group group(op);
  Group::Axis in_step = builtin_dataset(op).fallback_in_step;
  double given_elements = 1;
  for (const ParamSpec& spec : op.keys) {
    ValueList list(spec);
    for (const auto& flag : options.parameters) {
      if (flag.first == spec.name) at_place(flag_of(spec.name), [&] { list.add(flag.second); });
    }
    if (list.size() > 0) std::erase_if(in_step, [&](const ValueList& other) { return other.spec().name == spec.name; });
    if (!in_step.empty() && is_dimension(op, list)) given_elements *= largest_size(list);
    for (const ValueList& fallback : builtin_dataset(op).fallback) {
      if (list.size() == 0 && fallback.spec().name == spec.name) list = fallback;
    }
    if (list.size() > 0) group.add_axis({list});
  }
  if (std::ranges::any_of(in_step, std::bind_front(is_dimension, std::cref(op))))
    group.add_axis(affordable_steps(op, in_step, given_elements));
  group.check();
  return group;
}

/// Each flag applies to the named operators that have it. If none is named, to those that have them all.
void add_products(const SelectionOptions& options, bool named, Candidates& found) {
  for (const auto& flag : options.parameters) {
    const auto lacks = [&](const OperatorKeys* op) { return op->find(flag.first) == nullptr; };
    if (std::ranges::all_of(found.operators, lacks)) static_cast<void>(found.operators.front()->key(flag.first));
    if (!named) std::erase_if(found.operators, lacks);
    found.description += fmt::format(" {} {}", flag_of(flag.first), shell_word(flag.second));
  }
  for (const OperatorKeys* op : found.operators) found.groups.push_back(product_of_flags(*op, options));
}

void add_groups(const Dataset& dataset, Mode mode, std::uint64_t seed, Candidates& found) {
  for (const Group& group : dataset.groups) {
    if (group.is_in(mode) && contains(found.operators, group.op())) found.groups.emplace_back(group).choose_cases(seed);
  }
}

void add_datasets(const SelectionOptions& options, Candidates& found) {
  const Mode mode = options.mode.value_or(options.default_mode);
  found.description += fmt::format(" --mode {}", name_of(mode));
  if (options.dataset.empty()) {
    for (const OperatorKeys* op : found.operators) add_groups(builtin_dataset(*op), mode, options.seed, found);
    return;
  }
  const std::string text = read_file(options.dataset, max_dataset_bytes);
  at_place(options.dataset, [&] { add_groups(parse_dataset(text), mode, options.seed, found); });
  if (found.groups.empty())
    throw UsageError("{} has no group for this selection in the mode {}", options.dataset, name_of(mode));
  found.description += fmt::format(" --dataset #{:016x}", stable_hash(text));
}

/// Here a target is an operator, or the name of a case in the folder.
void add_vectors(const SelectionOptions& options, Candidates& found) {
  const std::vector<SweepCase> all = read_vector_folder(options.vectors);
  std::set<std::string> named_operators;
  for (const std::string& target : options.targets) {
    if (std::ranges::find(all, target, &SweepCase::name) != all.end()) continue;
    if (looks_like_case_id(target)) throw UsageError("{} has no case {}", options.vectors, in_quotes(target));
    named_operators.insert(target == custom_op ? target : operator_keys(target).name);
  }
  std::string contents;
  for (const SweepCase& entry : all) {
    contents += entry.name + entry.id;
    if (!options.targets.empty() && !named_operators.contains(entry.operation.name) &&
        std::ranges::find(options.targets, entry.name) == options.targets.end())
      continue;
    found.cases.push_back(entry);
    if (entry.id == custom_op) continue;
    if (const OperatorKeys& op = operator_keys(entry.operation.name); !contains(found.operators, op))
      found.operators.push_back(&op);
  }
  found.description += fmt::format(" --vectors #{:016x}", stable_hash(contents));
}

void add_named(const std::set<std::string>& names, Candidates& found) {
  for (const std::string& name : names) {
    if (!looks_like_case_id(name))
      throw UsageError("{} is from a vector folder; name it with --vectors", in_quotes(name));
    SweepCase named = at_place(in_quotes(name), [&] { return parse_case_id(name); });
    if (contains(found.operators, operator_keys(named.operation.name))) found.cases.push_back(std::move(named));
  }
}

void add_targets(const SelectionOptions& options, Candidates& found) {
  for (const std::string& target : options.targets) {
    if (looks_like_case_id(target)) {
      const SweepCase& named =
          found.cases.emplace_back(at_place(in_quotes(target), [&] { return parse_case_id(target); }));
      if (named.left_out()) throw UsageError("{}", named.rejection);
    } else if (const OperatorKeys& op = operator_keys(target); !contains(found.operators, op)) {
      found.operators.push_back(&op);
    }
  }
  if (options.targets.empty()) {
    for (const OperatorKeys& op : all_operator_keys()) found.operators.push_back(&op);
  }
  if (!options.parameters.empty()) {
    add_products(options, !options.targets.empty(), found);
  } else if (options.only && !options.mode && options.dataset.empty()) {
    add_named(*options.only, found);
  } else if (!found.operators.empty()) {
    add_datasets(options, found);
  }
  for (const SweepCase& named : found.cases) {
    if (const OperatorKeys& op = operator_keys(named.operation.name); !contains(found.operators, op))
      found.operators.push_back(&op);
  }
}

}  // namespace

Candidates find_candidates(const SelectionOptions& options) {
  check_combination(options);
  Candidates found;
  for (const std::string& target : options.targets) found.description += " " + shell_word(target);
  if (options.vectors.empty()) {
    add_targets(options, found);
  } else {
    add_vectors(options, found);
  }
  return found;
}

}  // namespace opsweep
