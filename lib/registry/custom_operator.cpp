// Turns a user's description of an operator into an entry of the table.
#include <opsweep/custom_operator.h>

#include <algorithm>
#include <set>

#include "core/device.h"
#include "registry/operator_table.h"

namespace opsweep {
namespace {

/// Names end up in case ids, flags and file names.
void check_name(std::string_view name, std::set<std::string_view>& taken) {
  const bool plain = name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
  require(plain && !name.empty(), "the name \"{}\" must be lower-case letters, digits and '_'", name);
  require(taken.insert(name).second, "the name \"{}\" is used twice", name);
}

bool suits(const Value& value, const ParamSpec& spec) {
  const auto has_length = [&](const auto* items) {
    return items != nullptr && (spec.length == 0 || items->size() == spec.length);
  };
  switch (spec.kind) {
    case ParamKind::boolean: return std::holds_alternative<bool>(value);
    case ParamKind::integer: return std::holds_alternative<std::int64_t>(value);
    case ParamKind::real: return std::holds_alternative<float>(value);
    case ParamKind::choice:
      return std::ranges::any_of(spec.choices, [&](const std::string& choice) { return Value(choice) == value; });
    case ParamKind::shape:
    case ParamKind::integers: return has_length(std::get_if<Shape>(&value));
    case ParamKind::reals: return has_length(std::get_if<std::vector<float>>(&value));
    case ParamKind::quantization: return std::holds_alternative<Quantization>(value);
  }
  return false;
}

Params with_given_defaults(const std::vector<ParamSpec>& specs, const Params& given) {
  Params params;
  for (const ParamSpec& spec : specs) {
    const Value* value = given.find(spec.name);
    if (value == nullptr && spec.default_value) value = &*spec.default_value;
    if (value == nullptr) continue;
    require(suits(*value, spec), "{} cannot be {}", spec.name, to_string(*value, spec.kind));
    params.set(spec.name, *value);
  }
  return params;
}

void check_description(const CustomOperator& custom, bool has_reference) {
  const OperatorInfo& info = custom.info;
  std::set<std::string_view> own_name;
  check_name(info.name, own_name);
  require(custom.output && has_reference, "{} needs both an output function and a reference", info.name);
  require(!info.inputs.empty() && info.inputs.size() <= max_inputs && info.inputs[0].enabled_by.empty(),
          "{} must have 1 to {} inputs, and the first cannot be optional", info.name, max_inputs);
  std::set<std::string_view> param_names;
  for (const ParamSpec& spec : info.params) check_name(spec.name, param_names);
  with_given_defaults(info.params, {});
  std::set<std::string_view> input_names;
  for (const InputSpec& input : info.inputs) {
    check_name(input.name, input_names);
    const auto enabler = std::ranges::find(info.params, input.enabled_by, &ParamSpec::name);
    const bool is_switch = enabler != info.params.end() && enabler->default_value == Value(false);
    require(input.enabled_by.empty() || is_switch,
            "{} is enabled by {}, which must be a parameter that defaults to false", input.name, input.enabled_by);
  }
}

void emit_exact_values(const ReferenceUnderArithmetic& compute, const reference::Job& job) {
  const Problem& problem = job.problem();
  std::vector<const void*> data(problem.inputs.size());
  for (std::size_t i = 0; i < data.size(); ++i) data[i] = job.input(i).data();
  std::vector<ExactValue> exact(problem.output.elements(), {NAN, NAN});
  compute(problem.operation.params, problem.inputs, data, job.model().arithmetic, exact);
  const auto unset = std::ranges::find_if(exact, [](const ExactValue& element) { return !(element.bound >= 0); });
  require(unset == exact.end(), "{}: the reference gave element {} no bound, or a negative one", problem.operation.name,
          unset - exact.begin());

  const double widening =
      job.model().rounding / reference::ErrorModel(Tolerance::strict, problem.output.dtype).rounding;
  job.for_each(exact.size(), [&](std::size_t i, reference::Emitter& out) {
    if (exact[i].bound == HUGE_VAL) {
      out.unjudged(i, exact[i].value);
    } else if (exact[i].bound == 0) {
      out.exact(i, exact[i].value);
    } else {
      // A bound may be below float32's own rounding, which no kernel can meet.
      out.real(i, exact[i].value, widening * exact[i].bound + job.model().rounding * std::abs(exact[i].value));
    }
  });
}

}  // namespace

void register_operator(CustomOperator custom) {
  ReferenceUnderArithmetic reference;
  if (custom.reference) {
    reference = [plain = custom.reference](const Params& params, const Inputs& inputs,
                                           const std::vector<const void*>& data, const Arithmetic& /*arithmetic*/,
                                           std::span<ExactValue> exact) { plain(params, inputs, data, exact); };
  }
  register_operator(std::move(custom), std::move(reference));
}

void register_operator(CustomOperator custom, ReferenceUnderArithmetic reference) {
  check_description(custom, reference != nullptr);
  const auto shared = std::make_shared<const CustomOperator>(std::move(custom));
  const auto fill_defaults = [shared](const Params& params, const Inputs& /*inputs*/) {
    return with_given_defaults(shared->info.params, params);
  };
  add_operator({{shared->info, fill_defaults, shared->output, ops::one_pass},
                [compute = std::move(reference)](const reference::Job& job) { emit_exact_values(compute, job); }});
}

}  // namespace opsweep
