// The plugin `faults`: each planted fault is a variant, and `opsweep selftest` sees that the datasets catch them all.
#include "faults/scene.h"

namespace opsweep::plugins {
namespace {

const std::vector<Fault>& all_faults() {
  static const std::vector<Fault> all = [] {
    std::vector<Fault> faults;
    for (const auto& part : {softmax_faults(), activation_faults(), requantize_faults(), conversion_faults(),
                             binary_faults(), memory_faults(), reduce_faults(), product_faults(), detection_faults(),
                             window_faults(), coverage_faults(), arithmetic_faults(), norm_faults(),
                             transformer_faults(), attention_faults(), weight_faults(), view_faults()}) {
      faults.insert(faults.end(), part.begin(), part.end());
    }
    return faults;
  }();
  return all;
}

const char* variant(const opsweep_problem* problem, std::int32_t index) {
  if (index == 0) return "none";
  for (const Fault& fault : all_faults()) {
    if (fault.op == problem->op && --index == 0) return fault.name;
  }
  return nullptr;
}

/// The right output comes from opsweep's own kernels, so the plugin heeds them all.
const char* parameters(const char* op) {
  static std::string names;
  names.clear();
  for (const ParamSpec& spec : operator_info(op).params) names += spec.name + ",";
  return names.c_str();
}

Runner prepare(const Problem& problem) {
  const auto fault = std::ranges::find_if(all_faults(), [&](const Fault& candidate) {
    return candidate.op == problem.op && std::string_view(candidate.name) == problem.raw.variant;
  });
  return [problem, fault, runs = std::size_t{0}](const opsweep_call& call) mutable {
    Scene scene(problem, call, runs++);
    try {
      if (fault != all_faults().end()) fault->plant(scene);
    } catch (const InvalidArgument&) {  // NOLINT(bugprone-empty-catch): the fault does not touch this case.
    }
  };
}

}  // namespace
}  // namespace opsweep::plugins

const opsweep_plugin* opsweep_plugin_entry() {
  using namespace opsweep::plugins;
  static opsweep_plugin plugin = make_plugin<prepare>("faults", "planted faults, a variant each");
  plugin.variant = variant;
  plugin.parameters = parameters;
  plugin.takes_strides = 1;
  return &plugin;
}
