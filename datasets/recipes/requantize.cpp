#include <opsweep/ops/requantize.h>

#include <algorithm>

#include "harness/cases/recipe.h"

namespace opsweep::datasets {
namespace {

std::vector<TensorInfo> sums_and_channels(const Params& params) {
  const auto op = from_params<Requantize>(params);
  std::vector tensors{main_tensor(params)};
  const TensorInfo channels{{tensors[0].shape.empty() ? 1 : tensors[0].shape.back()}, DataType::s32};
  tensors.resize(inputs_of(op).size(), channels);
  return tensors;
}

/// As in a network; or, if `wild`, over the whole ranges and beyond them.
void fill_multipliers_and_shifts(HostTensor& multipliers, HostTensor& shifts, const Random& random, bool wild) {
  for (std::size_t c = 0; c < multipliers.size(); ++c) {
    const Random draws = random.stream(c);
    const std::int64_t usual = draws.integer(0, 1 << 30, INT32_MAX);
    const std::array<std::int64_t, 8> odd{usual,     usual,   usual, usual >> draws.below(1, 31),
                                          INT32_MAX, 1 << 30, 0,     -usual};
    multipliers.set(c, static_cast<double>(wild ? odd.at(draws.below(2, odd.size())) : usual));
    const std::array shift{draws.integer(3, 1, 10), draws.integer(3, -3, 3), draws.integer(3, -34, 35)};
    shifts.set(c, static_cast<double>(shift.at(wild ? draws.below(4, shift.size()) : 0)));
  }
}

/// The results, before the offset, that reach a little beyond the bounds.
Range useful_results(const Requantize& op) {
  const CodeRange codes = code_range(op.out_dtype.value_or(DataType::qasymm8));
  const double low = std::clamp(op.min.value_or(codes.lowest), codes.lowest, codes.highest) - op.offset;
  const double high = std::clamp(op.max.value_or(codes.highest), codes.lowest, codes.highest) - op.offset;
  const double margin = (high - low) / 16 + 2;
  return {low - margin, high + margin};
}

/// Sums are worked back from results, since nearly every int32 would saturate.
void fill_for_requantize(const Params& params, Fill fill, std::vector<HostTensor>& inputs) {
  const auto op = from_params<Requantize>(params);
  const std::size_t last = inputs.size() - 1;
  const bool wild = fill.name == "wild_channels";
  const bool halves = fill.name == "halves";
  if (op.per_channel)
    fill_multipliers_and_shifts(inputs[last - 1], inputs[last], fill.stream(2).random, wild || fill.name == "extremes");
  if (wild || halves) fill.name = "uniform";
  if (fill.name != "uniform" || fill.range) {
    fill_tensor(inputs[0], fill);
    if (op.bias) fill_tensor(inputs[1], fill.stream(1));
    return;
  }

  std::vector<double> steps(last > 0 ? inputs[last].size() : 1);
  const Range results = useful_results(op);
  const Random other = fill.stream(1).random;
  for (std::size_t c = 0; c < steps.size(); ++c) {
    const double multiplier = op.multiplier ? *op.multiplier : inputs[last - 1].get(c);
    const int shift = op.shift ? *op.shift : std::clamp(static_cast<int>(inputs[last].get(c)), -30, 31);
    steps[c] = std::ldexp(1 / std::max(multiplier, 1.0), 31 + shift);
    const double reach = std::clamp(steps[c] * (results.high - results.low) / 4, 4.0, 0x1p28);
    if (op.bias) inputs[1].set(c, other.real(~c, -reach, reach));
  }
  generate(inputs[0], fill.threads, [&](std::size_t i) {
    const std::size_t c = i % steps.size();
    const auto sum_for = [&](double result) { return std::clamp(result * steps[c], -0x1p31, 0x1p31); };
    double sum = fill.random.real(i, sum_for(results.low), sum_for(results.high));
    if (halves) sum = sum_for(std::floor(sum / steps[c]) + 0.5) + other.real(i, -1.5, 1.5);
    return sum - (op.bias ? inputs[1].get(c) : 0);
  });
}

Recipe requantize() {
  return {.fills = {"halves", "wild_channels"}, .inputs = sums_and_channels, .fill = fill_for_requantize};
}

const Registration for_requantize("requantize", requantize);

}  // namespace
}  // namespace opsweep::datasets
