#include "harness/probes/probes.h"

namespace opsweep {
namespace {

/// Up to here, one term is a large part of a sum, and no accumulator runs out.
constexpr std::size_t short_sum = 32;

}  // namespace

std::vector<Case> probes_of(const Case& valid, const Arithmetic& arithmetic) {
  const OperatorKeys& op = operator_keys(valid.operation.name);
  std::vector<Case> probes;
  for (const Params& changes : op.recipe.probes(valid.params, arithmetic)) {
    Params params = valid.params;
    params.erase("fill_range");
    for (const Params::Entry& change : changes) params.set(change.name, change.value);
    Case probe = make_case(op, params);
    if (probe.rejection.empty() && probe.id != valid.id) probes.push_back(std::move(probe));
  }
  return probes;
}

std::vector<std::string> probe_fills(DataType type, std::size_t terms, const Arithmetic& arithmetic) {
  std::vector<std::string> fills{"sparse"};
  if (is_float(type)) {
    fills.emplace_back("integers");
    // Under these, the sums of `integers` are no longer exact.
    if (arithmetic.operands == Arithmetic::Operands::int8 || arithmetic.sums != Arithmetic::Sums::f32 ||
        arithmetic.steps != Arithmetic::Steps::f32)
      fills.emplace_back("signs");
  }
  if (terms > short_sum) fills.emplace_back("positive");
  return fills;
}

std::vector<Params> reduction_probes(const Params& params, const Reduction& reduction, const Arithmetic& arithmetic) {
  const TensorInfo input = datasets::main_tensor(params);
  const bool codes = is_quantized(input.dtype);
  // A sum of s32 is exact on any data.
  if (!is_float(input.dtype) && !codes) return {};
  std::vector<Params> probes;
  for (const std::string& fill : probe_fills(input.dtype, reduction.terms, arithmetic)) {
    Params& changes = probes.emplace_back(Params{{"fill", fill}});
    if (!codes) continue;
    const CodeRange range = code_range(input.dtype);
    const double farthest =
        std::max<double>(range.highest - input.qinfo.offset, input.qinfo.offset - range.lowest) * input.qinfo.scale;
    const auto terms = static_cast<double>(reduction.terms);
    const double largest = (reduction.squares ? farthest * farthest : farthest) *
                           (fill == "sparse" ? std::min(terms, 4.0) : terms) / (reduction.mean ? terms : 1);
    const std::int32_t middle = (range.lowest + range.highest + 1) / 2;
    changes.set("out_qinfo", Quantization{static_cast<float>(largest / (range.highest - middle)), middle});
  }
  return probes;
}

}  // namespace opsweep
