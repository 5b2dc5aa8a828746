#include <algorithm>

#include "commands/backend_flags.h"
#include "commands/commands.h"
#include "commands/selection_flags.h"
#include "io/files.h"
#include "io/vector_folder.h"
#include "report/console.h"
#include "support/text.h"
#include "workers/sweep.h"

namespace opsweep::commands {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

/// A file without a name takes the first input that has no file yet.
Pairs name_inputs(const OperatorKeys& op, const std::vector<std::string>& typed) {
  std::vector<std::string> unnamed_inputs = names_of(operator_info(op.name).inputs);
  std::vector<std::string> unnamed_files;
  Pairs named;
  for (const std::string& text : typed) {
    // A file may have '=' in its name, so what comes before one is a name only if it could be.
    const std::size_t equals = text.find('=');
    if (equals == std::string::npos || text.find_first_of("/.") < equals) {
      unnamed_files.push_back(text);
    } else {
      std::erase(unnamed_inputs,
                 named.emplace_back(normal_name(text.substr(0, equals)), text.substr(equals + 1)).first);
    }
  }
  if (unnamed_files.size() > unnamed_inputs.size()) {
    throw UsageError("{} takes at most these inputs: {}", op.name, join(names_of(operator_info(op.name).inputs), ", "));
  }
  for (std::size_t i = 0; i < unnamed_files.size(); ++i) named.emplace_back(unnamed_inputs[i], unnamed_files[i]);
  return named;
}

SweepCase make_eval_case(const std::string& target, const Pairs& flags, const std::vector<std::string>& inputs) {
  const OperatorKeys& op = operator_keys(split(target, "/").front());
  Params params = looks_like_case_id(target) ? parse_case_id(target).params : Params{};
  for (const auto& flag : flags) {
    const ParamSpec& spec = op.key(flag.first);
    if (params.has(spec.name) || flag.second.find(',') != std::string::npos)
      throw UsageError("eval takes one value for {}", spec.name);
    params.set(spec.name, at_place(spec.name, [&] { return parse_value(flag.second, spec); }));
  }
  try {
    return case_from_files(op, params, name_inputs(op, inputs));
  } catch (const UsageError& error) {
    const bool needs_qinfo = std::string_view(error.what()).find("needs a qinfo") != std::string_view::npos;
    throw UsageError("{}{}", error.what(),
                     needs_qinfo ? ": give it with --qinfo, or name the type of these bits with --dtype" : "");
  }
}

}  // namespace

int eval(const Invocation& invocation) {
  CommandLine line(invocation);
  BackendFlags backends;
  Settings& settings = backends.settings;
  std::vector<std::string> targets;
  std::vector<std::string> inputs;
  Pairs parameters;
  line.positionals("OP", "The operator", targets);
  line.values("--input [NAME=]FILE", "A .npy file, for each input",
              [&](const std::string& text) { inputs.push_back(text); });
  line.text("--output FILE", "The .npy file for the first backend's output", settings.output_file);
  add_parameter_flags(line, parameters);
  backends.add_to(line);
  line.parse();
  if (targets.size() != 1 || inputs.empty())
    throw UsageError("write it as: opsweep eval OP --input x.npy --output y.npy");
  if (settings.output_file == "-") throw UsageError("--output: eval writes to a file, not to the standard output");

  const SweepCase one = make_eval_case(targets[0], parameters, inputs);
  if (!settings.output_file.empty()) check_writable(settings.output_file);
  backends.default_names = {"cpu"};
  backends.resolve();

  Console console(stdout);
  std::vector<Result> results;
  const auto keep = [&](const SweepCase& /*one*/, std::vector<Result>& finished) {
    results = finished;
    return true;
  };
  if (!run_sweep(source_of({one}), settings, {keep, [&](const std::string& log) { console.note(log); }}))
    return 128 + interruption();
  for (const Result& result : results) {
    if (result.status == Status::unsupported && !result.error)
      throw UsageError("{} does not support this case: {}", result.backend, result.reason);
    console.show(result);
    if (is_failure(result.status) || !result.error) continue;
    const std::string verdict = result.status == Status::pass
                                    ? fmt::format("the worst error is {:.3g} of its bound", result.error->worst_ratio)
                                    : result.reason;
    console.note(
        fmt::format("{} {} [{} {}]: {}", name_of(result.status), result.id, result.backend, result.variant, verdict));
  }
  return std::ranges::any_of(results, is_failure, &Result::status) ? 1 : 0;
}

}  // namespace opsweep::commands
