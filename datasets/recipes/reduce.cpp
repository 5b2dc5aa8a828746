#include <opsweep/ops/reduce.h>

#include <algorithm>

#include "core/axis.h"
#include "harness/probes/probes.h"

namespace opsweep::datasets {
namespace {

/// Patterns mark one element in each line of the last run of reduced axes.
void set_reduced_lines(Fill& fill, const Shape& shape, const std::vector<int>& axes) {
  const int rank = static_cast<int>(shape.size());
  const auto is_reduced = [&](int axis) {
    return std::ranges::any_of(axes, [&](int given) { return given == axis || given == axis - rank; });
  };
  int axis = rank - 1;
  for (; !is_reduced(axis); --axis) fill.line_stride *= static_cast<std::size_t>(shape.at(axis));
  for (fill.line_length = 1; axis >= 0 && is_reduced(axis); --axis) {
    fill.line_length *= static_cast<std::size_t>(shape.at(axis));
  }
}

/// A product that stays near 1 at any length: about twelve factors between 2/3 and 3/2, and ones for the rest.
/// All have random signs where the type holds -1 and the fill allows, so that a lost one shows.
void fill_factors(HostTensor& tensor, const Fill& fill, std::size_t count) {
  const DataType type = tensor.info().dtype;
  const bool has_negatives =
      fill.name != "positive" && (is_float(type) || tensor.to_stored(-1) >= code_range(type).lowest);
  const Random choice = fill.stream(1).random;
  const Random coins = fill.stream(2).random;
  generate(tensor, fill.threads, [&](std::size_t i) {
    const double size = choice.below(i, count) < 12 ? fill.random.real(i, 1, 1.5) : 1;
    const double factor = (coins.bits(i) & 1U) == 0 ? size : 1 / size;
    return tensor.to_stored(has_negatives && (coins.bits(i) & 2U) != 0 ? -factor : factor);
  });
}

/// Moves each spike or dip part of the way to the other values, so that the lines' extremes differ.
void vary_extremes(HostTensor& tensor, const Fill& fill) {
  Range all{HUGE_VAL, -HUGE_VAL};
  for (std::size_t i = 0; i < tensor.size(); ++i)
    all = {std::min(all.low, tensor.get(i)), std::max(all.high, tensor.get(i))};
  const double extreme = fill.name == "spike" ? all.high : all.low;
  const Random random = fill.stream(1).random;
  generate(tensor, fill.threads, [&](std::size_t i) {
    const double value = tensor.get(i);
    return value == extreme ? value + random.real(i, 0, 0.4) * (all.low + all.high - 2 * extreme) : value;
  });
}

bool adds_up(const Reduce& op) {
  return op.fn == ReduceFunction::sum || op.fn == ReduceFunction::mean || op.fn == ReduceFunction::sum_square;
}

void fill_reduce_input(const Params& params, Fill fill, std::vector<HostTensor>& inputs) {
  const auto op = from_params<Reduce>(params);
  const TensorInfo& info = inputs[0].info();
  const std::size_t count = info.elements() / validate(op, {info}).elements();
  // These patterns would leave every long product at 0 or out of range.
  const bool plain = fill.name == "uniform" || fill.name == "positive" || fill.name == "sparse";
  if (op.fn == ReduceFunction::prod && plain && !fill.range) {
    fill_factors(inputs[0], fill, count);
    return;
  }
  if (adds_up(op) || fill.name == "sparse") fill.terms = count;
  set_reduced_lines(fill, info.shape, op.axes.value_or(std::vector{0}));
  fill_tensor(inputs[0], fill);
  if (fill.name == "spike" || fill.name == "dip") vary_extremes(inputs[0], fill);
}

std::vector<Params> reduce_probes(const Params& params, const Arithmetic& arithmetic) {
  const auto op = from_params<Reduce>(params);
  if (!adds_up(op)) return {};
  const TensorInfo input = main_tensor(params);
  const std::size_t terms = input.elements() / validate(op, {input}).elements();
  return reduction_probes(params, {terms, op.fn == ReduceFunction::mean, op.fn == ReduceFunction::sum_square},
                          arithmetic);
}

/// The element that is last along every reduced axis.
void lose_last_elements(const Params& params, std::vector<HostTensor>& inputs) {
  HostTensor& tensor = inputs[0];
  const Shape& shape = tensor.info().shape;
  Shape kept = shape;
  for (const std::int64_t axis : params.get<Shape>("axes")) kept.at(axis_index(axis, shape)) = 1;
  for (std::size_t output = 0; output < TensorInfo{kept}.elements(); ++output) {
    std::int64_t index = 0;
    std::int64_t stride = 1;
    auto rest = static_cast<std::int64_t>(output);
    for (std::size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
      index += stride * (kept[axis] == 1 ? shape[axis] - 1 : rest % kept[axis]);
      rest /= kept[axis];
    }
    tensor.set(static_cast<std::size_t>(index), tensor.to_stored(0));
  }
}

Recipe reduce() { return {.fill = fill_reduce_input, .probes = reduce_probes, .lose_a_term = lose_last_elements}; }

const Registration for_reduce("reduce", reduce);

}  // namespace
}  // namespace opsweep::datasets
