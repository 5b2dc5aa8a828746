#include "commands/selection_flags.h"

#include <algorithm>
#include <set>

#include "python/python_file.h"
#include "support/text.h"

namespace opsweep {
namespace {

Shard parse_shard(const std::string& text) {
  const std::vector<std::string_view> parts = split(text, "/");
  if (parts.size() != 2) throw UsageError("{} is not I/N, such as 1/4", in_quotes(text));
  const std::int64_t count = CommandLine::integer_in(parts[1], 1, 1'000'000);
  return {static_cast<std::uint64_t>(CommandLine::integer_in(parts[0], 1, count)), static_cast<std::uint64_t>(count)};
}

std::string help_of(const ParamSpec& spec) {
  std::string help = spec.help;
  if (spec.choices.size() > 1) help += ": " + join(spec.choices, ", ");
  if (spec.default_value) help += fmt::format(" (default {})", to_string(*spec.default_value, spec.kind));
  return help;
}

std::string flag_with_placeholder(const ParamSpec& spec) {
  // In the order of ParamKind.
  constexpr std::array forms{"true|false", "N", "X", "NAME", "SHAPE", "N:N", "X:X", "SCALE:OFFSET"};
  return fmt::format("{} {}", flag_of(spec.name), forms.at(static_cast<std::size_t>(spec.kind)));
}

}  // namespace

void add_filter_flags(CommandLine& line, SelectionOptions& options) {
  line.values("--where KEY=V1,V2", "Keep the cases with one of these values",
              [&](const std::string& text) { options.where.push_back(text); });
  line.text("--filter REGEX", "Keep the cases whose id it matches", options.filter);
  line.value("--shard I/N", "Keep part I of N, by a hash of the id",
             [&](const std::string& text) { options.shard = parse_shard(text); });
}

void add_selection_flags(CommandLine& line, SelectionOptions& options) {
  line.positionals("OP_OR_CASE_ID", "What to select; by default, every operator", options.targets);
  line.section("Selection");
  line.choice<Mode>("--mode MODE",
                    fmt::format("precommit, nightly, benchmark or huge (default {})", name_of(options.default_mode)),
                    options.mode);
  line.text("--dataset FILE", "Take the cases from your dataset", options.dataset);
  line.text("--vectors DIR", "Take the cases and their inputs from a vector folder", options.vectors);
  add_filter_flags(line, options);
  add_parameter_flags(line, options.parameters);
}

void add_operator_file_flag(CommandLine& line) {
  // The program has loaded the file by now.
  line.values("--plugin FILE.py", "Know the operators of this Python file too", [](const std::string& file) {
    if (!is_python_file(file)) throw UsageError("{} is no Python file, and so has no operators", in_quotes(file));
  });
}

void add_seed_flag(CommandLine& line, SelectionOptions& options) {
  line.integer("--seed N", "Inputs and drawn cases depend on it (default 0)", options.seed, 0, INT64_MAX);
}

void add_parameter_flags(CommandLine& line, std::vector<std::pair<std::string, std::string>>& parameters) {
  const std::vector<std::string>& arguments = line.invocation().arguments;
  std::set<std::string> added;
  for (const bool shown : {true, false}) {
    for (const OperatorKeys& op : all_operator_keys()) {
      if (shown != (std::ranges::find(arguments, op.name, normal_name) != arguments.end())) continue;
      line.section(shown ? "Parameters of " + op.name : "");
      for (const ParamSpec& spec : op.keys) {
        if (!added.insert(spec.name).second) continue;
        line.values(flag_with_placeholder(spec), help_of(spec),
                    [&parameters, key = spec.name](const std::string& text) { parameters.emplace_back(key, text); });
      }
    }
  }
  line.footer(
      fmt::format("An operator's parameters are flags too: opsweep {} OP --help lists them. The operators are: {}.",
                  line.invocation().command, join(names_of(all_operator_keys()), ", ")));
}

}  // namespace opsweep
