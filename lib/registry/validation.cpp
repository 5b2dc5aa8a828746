// Checks an operation against its operator's definition, and fills in or strips its defaults.
#include <algorithm>

#include "registry/operator_table.h"
#include "registry/registry.h"

namespace opsweep {

namespace {

constexpr auto by_name = [](const auto& item) { return item.name; };

void check_names(const Operation& operation, const OperatorInfo& info, const Inputs& inputs) {
  for (const Params::Entry& param : operation.params) {
    if (std::ranges::find(info.params, param.name, &ParamSpec::name) != info.params.end()) continue;
    throw InvalidArgument(
        fmt::format("there is no parameter \"{}\" (there are: {})", param.name, comma_list(info.params, by_name)));
  }
  const std::vector<InputSpec> wanted = inputs_of(operation);
  if (inputs.size() == wanted.size()) return;
  throw InvalidArgument(
      fmt::format("got {} inputs, but takes {} ({})", inputs.size(), wanted.size(), comma_list(wanted, by_name)));
}

/// Puts the operator's name before the reason of any rejection.
template <class Step>
auto naming(const Operation& operation, Step step) {
  try {
    return step();
  } catch (const InvalidArgument& error) {
    throw InvalidArgument(fmt::format("{}: {}", operation.name, error.what()));
  }
}

}  // namespace

std::vector<InputSpec> inputs_of(const Operation& operation) {
  std::vector<InputSpec> inputs = operator_info(operation.name).inputs;
  std::erase_if(inputs, [&](const InputSpec& input) {
    return !input.enabled_by.empty() && !operation.params.get_or(input.enabled_by, false);
  });
  return inputs;
}

Operation with_defaults(const Operation& operation, const Inputs& inputs) {
  const ops::Definition& definition = operator_entry(operation.name).definition;
  return naming(operation, [&] {
    check_names(operation, definition.info, inputs);
    return Operation(operation.name, definition.with_defaults(operation.params, inputs));
  });
}

Operation without_defaults(const Operation& operation, const Inputs& inputs) {
  const ops::Definition& definition = operator_entry(operation.name).definition;
  const Params full = with_defaults(operation, inputs).params;
  Operation brief(operation.name, full);
  for (const ParamSpec& spec : definition.info.params) {
    const Value* value = full.find(spec.name);
    if (value == nullptr || (spec.default_value && spec.default_value != *value)) continue;
    // A default that depends on the rest is known by its coming back.
    Params fewer = brief.params;
    fewer.erase(spec.name);
    if (spec.default_value || !operation.params.has(spec.name) || definition.with_defaults(fewer, inputs) == full) {
      brief.params = std::move(fewer);
    }
  }
  return brief;
}

Problem make_problem(const Operation& operation, const Inputs& inputs, const std::optional<TensorInfo>& output) {
  Problem problem{with_defaults(operation, inputs), inputs, {}};
  naming(operation, [&] {
    const std::vector<InputSpec> specs = inputs_of(operation);
    for (std::size_t i = 0; i < inputs.size(); ++i) ops::check_tensor(inputs[i], specs[i].name);
    problem.output = operator_entry(operation.name).definition.output(problem.operation.params, inputs);
    ops::check_tensor(problem.output, "output");
    if (!output || *output == problem.output) return;
    throw InvalidArgument(
        fmt::format("the output is {}, but must be {}", to_string(*output), to_string(problem.output)));
  });
  problem.constants.resize(inputs.size());
  return problem;
}

TensorInfo validate(const Operation& operation, const Inputs& inputs, const std::optional<TensorInfo>& output) {
  return make_problem(operation, inputs, output).output;
}

Workload workload(const Operation& operation, const Inputs& inputs) {
  const Problem problem = make_problem(operation, inputs);
  return operator_entry(operation.name).definition.workload(problem);
}

}  // namespace opsweep
