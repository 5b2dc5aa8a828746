#include <algorithm>

#include "commands/backend_flags.h"
#include "commands/blind_cases.h"
#include "commands/commands.h"
#include "harness/verdict/judge.h"
#include "io/vector_folder.h"
#include "select/selection.h"
#include "support/text.h"
#include "workers/child_process.h"
#include "workers/first_failure.h"

namespace opsweep::commands {
namespace {

enum class Part { faults, blind };

constexpr std::array<std::string_view, 2> choice_names(Part /*tag*/) { return {"faults", "blind"}; }

/// The plugin's variant with no fault in it. It must pass, or catching the others would prove nothing.
constexpr std::string_view control = "none";

std::map<std::string, std::vector<SweepCase>> cases_by_operator(const SelectionOptions& options) {
  std::map<std::string, std::vector<SweepCase>> cases;
  Selection selection(options);
  while (std::optional<SweepCase> one = selection.next()) cases[one->operation.name].push_back(std::move(*one));
  // A small case is quick, and says more of a fault that it catches.
  for (auto& entry : cases) std::ranges::stable_sort(entry.second, {}, &SweepCase::bytes);
  return cases;
}

/// Other numbers of threads triple the calls, and few faults need them, so they are tried last.
std::optional<Failure> first_to_catch(const std::string& fault, const std::vector<SweepCase>& cases,
                                      Settings settings) {
  settings.variant = fault;
  settings.sweep_threads = false;
  if (fault != control) {
    if (std::optional<Failure> failure = first_failure(cases, settings)) return failure;
  }
  settings.sweep_threads = true;
  return first_failure(cases, settings);
}

std::vector<std::string> faults_of(const SweepCase& one, const Settings& settings) {
  const std::string names = ask_child("listing the faults", [&] {
    return join(settings.backends[0].open(settings.backend_options).variants(one.operation, one.inputs), " ");
  });
  const std::vector<std::string_view> words = split(names, " ");
  return {words.begin(), words.end()};
}

bool passes_a_constant(const SweepCase& one, const Settings& settings) {
  HostTensor output(validate(one.operation, one.inputs));
  if (output.size() < 2) return false;
  std::ranges::fill(output.bytes(), std::byte{0});
  const std::vector<HostTensor> inputs = load_inputs(one, settings.seed, 1);
  return tally_outputs(one.operation, one.inputs, data_of(inputs), {output.data()},
                       {settings.tolerance, 1, settings.allowed()})[0]
      .passes_a_constant();
}

void list_constant_cases(const std::map<std::string, std::vector<SweepCase>>& cases, const Settings& settings) {
  std::vector<std::string> blind;
  std::size_t total = 0;
  for (const auto& entry : cases) {
    for (const SweepCase& one : entry.second) {
      ++total;
      if (passes_a_constant(one, settings)) blind.push_back("  " + one.name + "\n");
    }
  }
  fmt::print("One value in every element would pass {} of the {} cases, leaving out those with one element:\n{}\n",
             blind.size(), total, printable(join(blind, "")));
}

}  // namespace

int selftest(const Invocation& invocation) {
  CommandLine line(invocation);
  BackendFlags backends;
  backends.default_names = {"faults"};
  Settings& settings = backends.settings;
  settings.repeat = 2;  // A race shows only from one run to the next.
  SelectionOptions options{.skip_rejected = true};
  line.positionals("OP", "Operators; by default, all", options.targets);
  line.text("--dataset FILE", "Try your dataset in place of the built-in precommit cases", options.dataset);
  line.integer("--seed N", "Inputs depend on it and on the case (default 0)", settings.seed, 0, INT64_MAX);
  line.choice<Mode>("--mode MODE", "precommit (default), nightly or benchmark; benchmark implies --only blind",
                    options.mode);
  std::optional<Part> only;
  line.choice<Part>("--only faults|blind", "Only plant faults, or only look for blind cases", only);
  backends.add_tolerance(line);
  line.parse();
  options.seed = settings.seed;
  const std::map<std::string, std::vector<SweepCase>> cases = cases_by_operator(options);
  // Benchmarks are not there to catch faults, and are too large to run once for each.
  if (!only && options.mode == Mode::benchmark) only = Part::blind;
  if (only != Part::faults) list_blind_cases(options, settings);
  if (only == Part::blind) return 0;
  backends.resolve();

  list_constant_cases(cases, settings);
  std::size_t caught = 0;
  std::size_t survivors = 0;
  for (const auto& [op, own_cases] : cases) {
    for (const std::string& fault : faults_of(own_cases.front(), settings)) {
      const std::optional<Failure> failure = first_to_catch(fault, own_cases, settings);
      if (fault == control) {
        if (failure) throw UsageError("{} fails with no fault planted: {}", failure->one.name, failure->result.reason);
        continue;
      }
      ++(failure ? caught : survivors);
      const std::string outcome =
          failure ? fmt::format("caught by {}\n    {}", failure->one.name, failure->result.reason) : "SURVIVED";
      fmt::print("{} {}: {}\n", op, fault, printable(outcome));
    }
  }
  fmt::print("\n{} faults caught, {} survived\n", caught, survivors);
  return survivors == 0 ? 0 : 1;
}

}  // namespace opsweep::commands
