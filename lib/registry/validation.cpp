// Checks an operation against its operator's definition, and fills in or strips its defaults.
#include <algorithm>

#include "core/strides.h"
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
    Operation given = operation;
    if (definition.imply != nullptr) definition.imply(given.params, inputs);
    check_names(given, definition.info, inputs);
    return Operation(operation.name, definition.with_defaults(given.params, inputs));
  });
}

Operation without_defaults(const Operation& operation, const Inputs& inputs) {
  const ops::Definition& definition = operator_entry(operation.name).definition;
  const Params full = with_defaults(operation, inputs).params;
  Operation brief(operation.name, full);
  Params implied;
  if (definition.imply != nullptr) definition.imply(implied, inputs);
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
  for (const Params::Entry& entry : implied) brief.params.erase(entry.name);
  return brief;
}

Problem make_problem(const Operation& operation, const Inputs& inputs, const std::optional<TensorInfo>& output) {
  Problem problem{with_defaults(operation, inputs), inputs, {}};
  naming(operation, [&] {
    const std::vector<InputSpec> specs = inputs_of(problem.operation);
    for (std::size_t i = 0; i < inputs.size(); ++i) ops::check_tensor(inputs[i], specs[i].name);
    problem.output = operator_entry(operation.name).definition.output(problem.operation.params, inputs);
    ops::check_tensor(problem.output, "output");
    if (!output || *output == problem.output) return;
    throw InvalidArgument(
        fmt::format("the output is {}, but must be {}", to_string(*output), to_string(problem.output)));
  });
  problem.constants.resize(inputs.size());
  problem.strides.resize(inputs.size() + 1);
  return problem;
}

Problem make_problem(const Operation& operation, const Inputs& inputs, const PrepareOptions& options) {
  Problem problem = make_problem(operation, inputs, options.output);
  for (const auto& [given, name] :
       {std::pair{options.constants.size(), "constants"}, {options.input_strides.size(), "sets of strides"}})
    require(given <= inputs.size(), "got {} {} for {} inputs", given, name, inputs.size());
  std::ranges::copy(options.constants, problem.constants.begin());
  std::ranges::copy(options.input_strides, problem.strides.begin());
  problem.strides.back() = options.output_strides;
  problem.allowed = options.arithmetic;
  const std::vector<InputSpec> specs = inputs_of(problem.operation);
  for (std::size_t i = 0; i < problem.strides.size(); ++i) {
    const bool is_output = i == inputs.size();
    naming(operation, [&] {
      ops::check_strides(problem.tensor(i), problem.strides[i], is_output ? "output" : specs[i].name, is_output);
    });
    problem.strides[i] = unless_dense(problem.tensor(i).shape, problem.strides[i]);
    if (!is_output)
      require(problem.strides[i].empty() || problem.constants[i] == nullptr,
              "{}: {} is a constant, and so must be dense", operation.name, specs[i].name);
  }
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
