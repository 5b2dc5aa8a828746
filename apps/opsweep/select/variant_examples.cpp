#include "select/variant_examples.h"

#include <fmt/core.h>

#include <cmath>
#include <map>

#include "support/json.h"
#include "workers/child_process.h"

namespace opsweep {
namespace {

/// The smallest case would leave most items of a work-group idle, and so hide a race.
double distance_from_ideal_size(const SweepCase& valid) {
  constexpr double ideal_elements = 1500;
  std::size_t largest = validate(valid.operation, valid.inputs).elements();
  for (const TensorInfo& input : valid.inputs) largest = std::max(largest, input.elements());
  return std::abs(std::log(static_cast<double>(largest) / ideal_elements));
}

std::vector<std::string> variants_if_supported(const Backend& backend, const SweepCase& valid,
                                               const Arithmetic& allowed) {
  try {
    PrepareOptions options = valid.layout();
    options.arithmetic = allowed;
    return backend.variants_for(valid.operation, valid.inputs, options);
  } catch (const Unsupported&) {
    return {};
  }
}

/// The type that a kernel is compiled for: of the weights or the keys, if they are not like a float input.
DataType telling_type(const SweepCase& valid) {
  const DataType first = valid.inputs[0].dtype;
  const bool by_second = is_float(first) && (valid.params.has("weights_dtype") || valid.params.has("kv_dtype"));
  return by_second ? valid.inputs.at(1).dtype : first;
}

}  // namespace

std::string variant_examples(Selection& selection, const BackendChoice& choice, const Arithmetic& allowed) {
  return Json::parse(ask_child("listing the variants", [&] {
    const Backend backend = choice.open({});
    std::map<std::tuple<std::string, std::string, DataType>, std::pair<double, std::string>> examples;
    while (const std::optional<SweepCase> one = selection.next()) {
      const std::pair example{distance_from_ideal_size(*one), one->id};
      for (const std::string& variant : variants_if_supported(backend, *one, allowed)) {
        auto& best = examples.try_emplace({one->operation.name, variant, telling_type(*one)}, example).first->second;
        best = std::min(best, example);
      }
    }
    std::string lines;
    for (const auto& [key, example] : examples) lines += fmt::format("{} {}\n", std::get<1>(key), example.second);
    return to_text(lines);
  }));
}

}  // namespace opsweep
