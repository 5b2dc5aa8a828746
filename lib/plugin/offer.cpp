#include "plugin/offer.h"

#include <algorithm>

#include "core/check.h"

namespace opsweep::plugin {
namespace {

constexpr std::string_view operators_of_release_1 =
    "softmax,log_softmax,reshape,matmul,conv2d,activation,requantize,quantize,dequantize,binary,reduce,bbox_transform,"
    "roi_align,pool2d";

/// What has been added to those operators since, as OPERATOR.PARAMETER or OPERATOR.PARAMETER=CHOICE.
constexpr std::string_view later_parameters = "matmul.group,matmul.weight_offsets,binary.in_place,pool2d.count_padding";
constexpr std::string_view later_choices = "activation.fn=gelu_tanh,activation.fn=erf,activation.fn=exp,binary.fn=div";

/// Commas and spaces both part the names.
bool lists(std::string_view names, std::string_view name) {
  std::string text = fmt::format(",{},", names);
  std::ranges::replace(text, ' ', ',');
  return text.find(fmt::format(",{},", name)) != std::string::npos;
}

void offer_only_if(bool known, std::string_view what) {
  if (!known) throw NotOffered(fmt::format("the plugin has not said that it knows {}", what));
}

void keep_to_release_1(Problem& problem, const Params& changed) {
  const std::string& op = problem.operation.name;
  offer_only_if(lists(operators_of_release_1, op), op);
  for (std::size_t i = 0; i <= problem.inputs.size(); ++i) {
    const DataType type = problem.tensor(i).dtype;
    offer_only_if(type <= DataType::qsymm16, name_of(type));
    const bool float_product = (op == "matmul" || op == "conv2d") && is_float(problem.inputs[0].dtype);
    offer_only_if(!float_product || type == DataType::f32, fmt::format("a float {} with {}", op, name_of(type)));
  }
  const auto fn = problem.operation.params.get_or<std::string>("fn", "");
  offer_only_if(!lists(later_choices, fmt::format("{}.fn={}", op, fn)), "fn=" + fn);
  for (const ParamSpec& spec : operator_info(op).params) {
    if (!lists(later_parameters, op + "." + spec.name)) continue;
    offer_only_if(!changed.has(spec.name), spec.name);
    problem.operation.params.erase(spec.name);
  }
}

}  // namespace

Problem as_offered(const opsweep_plugin& plugin, Problem problem) {
  const bool dense = std::ranges::all_of(problem.strides, &Strides::empty);
  offer_only_if(dense || (has_version_2(plugin) && plugin.takes_strides != 0), "strides");
  const Params changed = without_defaults(problem.operation, problem.inputs).params;
  const bool can_list = has_version_2(plugin) && plugin.parameters != nullptr;
  const char* heeded = can_list ? plugin.parameters(problem.operation.name.c_str()) : nullptr;
  if (heeded == nullptr) {
    keep_to_release_1(problem, changed);
  } else {
    for (const Params::Entry& param : changed) offer_only_if(lists(heeded, param.name), param.name);
  }
  return problem;
}

}  // namespace opsweep::plugin
