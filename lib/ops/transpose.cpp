#include "ops/transpose.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace opsweep::ops {
namespace {

void fill_defaults(Transpose& op, const Inputs& inputs) {
  std::vector<int> reversed(inputs[0].shape.size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  if (!reversed.empty()) default_if(true, op.axes, reversed);
}

TensorInfo output(const Transpose& op, const Inputs& inputs) {
  const TensorInfo& input = inputs[0];
  check_no_blocks(input.dtype, "input");
  const std::vector<int> axes = op.axes.value_or(std::vector<int>{});
  require(axes.size() == input.shape.size(), "axes has {} values, but shape {} has {} dimensions", axes.size(),
          to_string(input.shape), input.shape.size());
  TensorInfo result{{}, input.dtype, input.qinfo};
  std::array<bool, max_rank> taken{};
  for (const int typed : axes) {
    const std::size_t axis = resolve_axis(typed, input.shape);
    require(!std::exchange(taken.at(axis), true), "axes has axis {} twice", axis);
    result.shape.push_back(input.shape[axis]);
  }
  return result;
}

}  // namespace

Definition transpose() {
  return define<Transpose>(
      {.summary = "Reorders the dimensions, bit for bit", .fill_defaults = fill_defaults, .output = output});
}

CopyTask::CopyTask(const Problem& problem) {
  const std::vector<int> axes = problem.operation.as<Transpose>().axes.value_or(std::vector<int>{});
  const Strides from = problem.strides_of(0);
  const Strides to = problem.strides_of(1);
  std::vector<Dimension> all;
  for (std::size_t d = 0; d < axes.size(); ++d) {
    const auto size = static_cast<std::size_t>(problem.output.shape[d]);
    const auto source = static_cast<std::size_t>(from[resolve_axis(axes[d], problem.inputs[0].shape)]);
    if (size > 1) all.push_back({size, source, static_cast<std::size_t>(to[d])});
  }
  std::ranges::sort(all, {}, &Dimension::to);
  for (const Dimension& next : all) {
    const Dimension last = dimensions.empty() ? Dimension{} : dimensions.back();
    if (last.size * last.from == next.from && last.size * last.to == next.to) {
      dimensions.back().size *= next.size;
    } else {
      dimensions.push_back(next);
    }
  }
  if (dimensions.empty()) dimensions.push_back({1, 1, 1});
  const auto contiguous = std::ranges::find(dimensions, 1U, &Dimension::from);
  if (contiguous != dimensions.end() && contiguous != dimensions.begin())
    std::rotate(dimensions.begin() + 1, contiguous, contiguous + 1);
}

}  // namespace opsweep::ops
