// The inputs of rms_norm and layer_norm.
#include <opsweep/ops/norm.h>

#include "harness/cases/recipe.h"

namespace opsweep::datasets {
namespace {

Shape line_shape(const Params& params) {
  const auto& shape = params.get<Shape>("shape");
  const auto rank = static_cast<std::int64_t>(shape.size());
  const auto axis = params.get_or<std::int64_t>("axis", -1);
  return {shape.begin() + std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank), shape.end()};
}

std::vector<TensorInfo> norm_inputs(const Params& params) {
  std::vector inputs{main_tensor(params)};
  for (const char* key : {"weighted", "bias"}) {
    if (params.get_or(key, false)) inputs.push_back({line_shape(params), inputs[0].dtype});
  }
  return inputs;
}

void fill_norm(const Params& params, Fill fill, std::vector<HostTensor>& inputs) {
  const std::string name = fill.name;
  const std::size_t length = fill.line_length = fill.terms = TensorInfo{line_shape(params)}.elements();
  if (name == "near_epsilon" || name == "outliers") fill.name = "uniform";
  HostTensor& x = inputs[0];
  fill_tensor(x, fill);
  if (name == "outliers") add_outlying_channels(x, length, fill);
  if (name == "near_epsilon") {
    // Uniform values have a mean square of 16/3. The lines get 1/3, 4/3 and 16/3 of epsilon in turn.
    const double root = std::sqrt(std::max(double{params.get<float>("epsilon")}, 1e-12));
    generate(x, fill.threads,
             [&](std::size_t i) { return std::ldexp(x.get(i) * root, static_cast<int>((i / length + 1) % 3) - 2); });
  }
  // No weight is near 0 or 1, and no bias hides its result.
  for (std::size_t input = 1; input < inputs.size(); ++input) {
    const Random random = fill.stream(input).random;
    generate(inputs[input], 1,
             [&](std::size_t i) { return random.real(i, 0.25, 2) * (random.bits(i) % 4 == 0 ? -1 : 1); });
  }
}

std::vector<Params> norm_probes(const Params& /*params*/, const Arithmetic& /*arithmetic*/) {
  std::vector<Params> probes;
  for (const char* fill : {"sparse", "near_epsilon", "offset"}) probes.push_back({{"fill", std::string(fill)}});
  return probes;
}

void lose_last_of_each_line(const Params& params, std::vector<HostTensor>& inputs) {
  const std::size_t length = TensorInfo{line_shape(params)}.elements();
  for (std::size_t i = length - 1; i < inputs[0].size(); i += length) inputs[0].set(i, 0);
}

Recipe norm() {
  return {.fills = {"near_epsilon", "outliers"},
          .inputs = norm_inputs,
          .fill = fill_norm,
          .probes = norm_probes,
          .lose_a_term = lose_last_of_each_line};
}

const Registration for_rms_norm("rms_norm", norm);
const Registration for_layer_norm("layer_norm", norm);

}  // namespace
}  // namespace opsweep::datasets
