#include "harness/probes/slips.h"

#include <algorithm>

#include "harness/probes/probes.h"

namespace opsweep {
namespace {

constexpr std::size_t elements_tried = 4096;

/// In a significand.
int bits_of(Arithmetic::Operands operands) {
  using enum Arithmetic::Operands;
  if (operands == exact) return 24;
  return operands == tf32 || operands == f16 ? 11 : 8;
}

/// The format below the narrowest that a kernel may use: f16 below f32, then bf16, then an 8-bit float.
int next_lower_bits(DataType type, const Arithmetic& arithmetic) {
  if (!is_float(type)) return 0;
  int bits = std::min(traits_of(type).precision, bits_of(arithmetic.operands));
  if (arithmetic.sums == Arithmetic::Sums::f16 || arithmetic.steps == Arithmetic::Steps::f16) bits = std::min(bits, 11);
  if (arithmetic.steps == Arithmetic::Steps::bf16) bits = 8;
  if (bits > 11) return 11;
  return bits > 8 ? 8 : 4;
}

/// The input and any weights. Floats keep `bits` of their significands, and codes lose their last bit.
std::vector<HostTensor> with_fewer_bits(const std::vector<HostTensor>& inputs, int bits) {
  std::vector<HostTensor> rounded = copies_of(inputs);
  // Veltkamp's splitting rounds to nearest.
  const double splitter = std::ldexp(1, 53 - bits) + 1;
  for (HostTensor& tensor : std::span(rounded).first(std::min<std::size_t>(rounded.size(), 2))) {
    const bool floats = is_float(tensor.info().dtype);
    // Beside floats, codes are weights that have no narrower form.
    if (!floats && is_float(inputs[0].info().dtype)) continue;
    generate(tensor, 1, [&](std::size_t i) {
      const double x = tensor.get(i);
      if (!floats) return 2 * std::floor(x / 2);
      return std::isfinite(x) ? x * splitter - (x * splitter - x) : x;
    });
  }
  return rounded;
}

}  // namespace

bool can_happen(Slip slip, const Case& valid) {
  const datasets::Recipe& recipe = operator_keys(valid.operation.name).recipe;
  return slip == Slip::zeros || (recipe.lose_a_term && !recipe.probes(valid.params, {}).empty());
}

std::vector<HostTensor> with_rounded_factors(const std::vector<HostTensor>& inputs, Arithmetic::Operands operands) {
  return with_fewer_bits(inputs, bits_of(operands));
}

Slips::Slips(const Case& valid, const std::vector<HostTensor>& inputs) : case_(valid), inputs_(inputs) {}

Computed Slips::computed(const std::vector<HostTensor>& inputs, const void* output) const {
  return {case_.operation, case_.inputs, data_of(inputs), output};
}

std::vector<HostTensor> Slips::without_a_term() const {
  std::vector<HostTensor> inputs = copies_of(inputs_);
  operator_keys(case_.operation.name).recipe.lose_a_term(case_.params, inputs);
  return inputs;
}

/// Only the elements that are tried are set. On one thread, a reference always gives them in the same order.
HostTensor Slips::output_of(const std::vector<HostTensor>& inputs) const {
  HostTensor output(validate(case_.operation, case_.inputs));
  std::size_t seen = 0;
  visit_reference(computed(inputs, nullptr), {}, [&](const ReferenceBlock& block) {
    for (const Expected& element : block.elements) output.set(element.index, element.value);
    seen += block.elements.size();
    return seen < elements_tried;
  });
  return output;
}

bool Slips::is_rejected(Slip slip, const ReferenceOptions& options) {
  const int bits = slip == Slip::lower_precision ? next_lower_bits(case_.inputs[0].dtype, options.arithmetic) : 0;
  auto found = outputs_.find({slip, bits});
  if (found == outputs_.end()) {
    const auto zeros = [&] {
      HostTensor output(validate(case_.operation, case_.inputs));
      output.set(0, output.to_stored(0));
      const std::span<std::byte> bytes = output.bytes();
      for (std::size_t done = size_of(output.info().dtype); done < bytes.size(); done *= 2)
        std::copy_n(bytes.data(), std::min(done, bytes.size() - done), &bytes[done]);
      return output;
    };
    const auto slipped = [&] { return slip == Slip::lost_term ? without_a_term() : with_fewer_bits(inputs_, bits); };
    found = outputs_.emplace(std::pair(slip, bits), slip == Slip::zeros ? zeros() : output_of(slipped())).first;
  }
  return !is_within(computed(inputs_, found->second.data()), {options.tolerance, 1, options.arithmetic},
                    slip == Slip::zeros ? SIZE_MAX : elements_tried);
}

std::optional<bool> Slips::confirm_from_output(const void* output, const ReferenceOptions& judged_under,
                                               const Arithmetic& candidate) {
  const ReferenceOptions options{judged_under.tolerance, judged_under.threads, candidate};
  const bool no_wider = parse_arithmetic("special=ignored", judged_under.arithmetic) == candidate;
  if (!can_happen(Slip::lost_term, case_))
    return no_wider || probes_of(case_, candidate).empty() ? std::optional(true) : std::nullopt;
  if (is_within(computed(without_a_term(), output), judged_under)) return false;
  if (no_wider || is_rejected(Slip::lost_term, options)) return true;
  // Factors that are rounded already cannot move, so on them the bound is narrow again.
  const bool rounds =
      candidate.operands != Arithmetic::Operands::exact && candidate.operands != Arithmetic::Operands::int8;
  const bool nothing_else =
      candidate.sums == judged_under.arithmetic.sums && candidate.steps == judged_under.arithmetic.steps;
  if (rounds && nothing_else && is_within(computed(with_rounded_factors(inputs_, candidate.operands), output), options))
    return true;
  return std::nullopt;
}

}  // namespace opsweep
