#include "datasets/core/keys.h"

#include <algorithm>

#include "datasets/core/text.h"
#include "datasets/core/usage_error.h"
#include "operator_list.h"

namespace opsweep {

namespace datasets {
#define OPSWEEP_DECLARE(name) Recipe name();
OPSWEEP_OPERATORS(OPSWEEP_DECLARE)
}  // namespace datasets

namespace {

struct TensorKeys {
  std::optional<DataType> dtype;
  std::optional<Shape> shape;
  std::optional<Quantization> qinfo;

  void describe(auto& table) {
    table("dtype", dtype, "The type of the elements");
    table("shape", shape, "Dimensions as in NumPy, such as 8x1000");
    table("qinfo", qinfo, "SCALE:OFFSET of a quantized type");
  }
};

std::vector<ParamSpec> input_keys(const datasets::Recipe& recipe) {
  std::vector<std::string> fills = common_fills();
  fills.insert(fills.end(), recipe.fills.begin(), recipe.fills.end());
  return {{"fill", ParamKind::choice, "The pattern of the inputs", fills.front(), fills},
          {.name = "fill_range",
           .kind = ParamKind::reals,
           .help = "LOW:HIGH, in real values, for the pattern",
           .length = 2},
          {"misalign", ParamKind::integer, "Elements by which each buffer starts off alignment", std::int64_t{0}},
          {.name = "expect",
           .kind = ParamKind::choice,
           .help = "The case passes if validation refuses it",
           .choices = {"rejected"}}};
}

OperatorKeys make_keys(const std::string& name, const datasets::Recipe& recipe) {
  const OperatorInfo& info = operator_info(name);
  OperatorKeys op{name, recipe, param_specs<TensorKeys>(), {}};
  const auto append = [&](const std::vector<ParamSpec>& specs) {
    op.keys.insert(op.keys.end(), specs.begin(), specs.end());
  };
  append(recipe.keys);
  append(info.params);

  std::vector<std::string> tensors = names_of(info.inputs);
  std::erase(tensors, "input");
  tensors.emplace_back("out");
  for (const std::string& tensor : tensors) {
    for (ParamSpec spec : param_specs<TensorKeys>()) {
      spec.help = fmt::format("Overrides the {} of {}", spec.name, tensor == "out" ? "the output" : tensor);
      spec.name = tensor + "_" + spec.name;
      if (op.find(spec.name) != nullptr) continue;
      op.overrides.push_back(spec.name);
      op.keys.push_back(spec);
    }
  }
  append(input_keys(recipe));
  return op;
}

}  // namespace

TensorInfo datasets::main_tensor(const Params& params) {
  const auto keys = from_params<TensorKeys>(params);
  return {keys.shape.value_or(Shape{}), keys.dtype.value_or(DataType::f32), keys.qinfo.value_or(Quantization{})};
}

void datasets::describe_main_tensor(Params& params, const TensorInfo& tensor) {
  params.set("dtype", std::string(name_of(tensor.dtype)));
  params.set("shape", tensor.shape);
}

const ParamSpec* OperatorKeys::find(std::string_view key) const {
  const auto found = std::ranges::find(keys, key, &ParamSpec::name);
  return found == keys.end() ? nullptr : &*found;
}

const ParamSpec& OperatorKeys::key(std::string_view typed) const {
  const ParamSpec* exact = find(typed);
  return exact != nullptr ? *exact : *find(match_name(typed, names_of(keys), name, "parameter"));
}

bool OperatorKeys::is_override(std::string_view key) const {
  return std::ranges::find(overrides, key) != overrides.end();
}

const std::vector<OperatorKeys>& all_operator_keys() {
#define OPSWEEP_KEYS(name) make_keys(#name, datasets::name()),
  static const std::vector<OperatorKeys> all{OPSWEEP_OPERATORS(OPSWEEP_KEYS)};
  return all;
}

const OperatorKeys& operator_keys(std::string_view typed) {
  static const std::vector<std::string> names = names_of(all_operator_keys());
  return *std::ranges::find(all_operator_keys(), match_name(typed, names, "opsweep", "operator"), &OperatorKeys::name);
}

}  // namespace opsweep
