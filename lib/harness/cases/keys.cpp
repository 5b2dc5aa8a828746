#include "harness/cases/keys.h"

#include <algorithm>

#include "harness/cases/view.h"
#include "support/text.h"
#include "support/usage_error.h"

namespace opsweep {

namespace {

std::vector<ParamSpec> input_keys(const datasets::Recipe& recipe) {
  std::vector<std::string> fills = common_fills();
  fills.insert(fills.end(), recipe.fills.begin(), recipe.fills.end());
  constexpr auto views = choice_names(View{});
  return {{"fill", ParamKind::choice, "The pattern of the inputs", fills.front(), fills},
          {.name = "fill_range",
           .kind = ParamKind::reals,
           .help = "LOW:HIGH, in real values, for the pattern",
           .default_value = recipe.default_fill_range,
           .length = 2},
          {"misalign", ParamKind::integer, "Elements by which each buffer starts off alignment", std::int64_t{0}},
          {"view",
           ParamKind::choice,
           "How the tensors that are not constants lie in memory",
           std::string(views[0]),
           {views.begin(), views.end()}},
          {.name = "expect",
           .kind = ParamKind::choice,
           .help = "The case passes if validation refuses it",
           .choices = {"rejected"}}};
}

OperatorKeys make_keys(const std::string& name) {
  const datasets::Recipe recipe = datasets::recipe_of(name);
  const OperatorInfo& info = operator_info(name);
  OperatorKeys op{name, recipe, param_specs<datasets::TensorKeys>(), {}};
  if (!recipe.has_shape) std::erase_if(op.keys, [](const ParamSpec& spec) { return spec.name != "dtype"; });
  const auto append = [&](const std::vector<ParamSpec>& specs) {
    op.keys.insert(op.keys.end(), specs.begin(), specs.end());
  };
  append(recipe.keys);
  append(info.params);

  std::vector<std::string> tensors = names_of(info.inputs);
  std::erase(tensors, "input");
  tensors.emplace_back("out");
  for (const std::string& tensor : tensors) {
    for (ParamSpec spec : param_specs<datasets::TensorKeys>()) {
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

const std::deque<OperatorKeys>& all_operator_keys() {
  static std::deque<OperatorKeys> all;
  while (all.size() < operators().size()) all.push_back(make_keys(operators()[all.size()].name));
  return all;
}

const OperatorKeys& operator_keys(std::string_view typed) {
  const std::deque<OperatorKeys>& all = all_operator_keys();
  if (const auto exact = std::ranges::find(all, typed, &OperatorKeys::name); exact != all.end()) return *exact;
  return *std::ranges::find(all, match_name(typed, names_of(all), "opsweep", "operator"), &OperatorKeys::name);
}

}  // namespace opsweep
