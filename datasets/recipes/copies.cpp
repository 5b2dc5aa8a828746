// The inputs of the operators that only move elements: reshape, transpose and gather.
#include <opsweep/ops/gather.h>

#include "core/axis.h"
#include "harness/cases/recipe.h"

namespace opsweep::datasets {
namespace {

void fill_moved(const Params& /*params*/, Fill fill, std::vector<HostTensor>& inputs) {
  fill.name == "bits" ? fill_bits(inputs[0], fill.random) : fill_tensor(inputs[0], fill);
}

Recipe copy() { return {.fills = {"bits"}, .fill = fill_moved}; }

/// The last slice, the first, and then any; one in four counts from the end. `out_of_range` has indices just outside,
/// and far enough to wrap once they are multiplied by a row's length.
void fill_gather(const Params& params, Fill fill, std::vector<HostTensor>& inputs) {
  const Shape& shape = inputs[0].info().shape;
  const std::int64_t length = shape[axis_index(from_params<Gather>(params).axis, shape)];
  const bool strays = fill.name == "out_of_range";
  const Random random = fill.stream(1).random;
  generate(inputs[1], 1, [&](std::size_t i) {
    const std::array<std::int64_t, 5> outside{length, -length - 1, INT32_MAX, INT32_MIN, 1 << 30};
    if (strays && i % 2 == 0) return static_cast<double>(outside.at(i / 2 % outside.size()));
    const std::int64_t index = i == 0 ? length - 1 : i == 1 ? 0 : random.integer(i, 0, length - 1);
    return static_cast<double>(random.stream(1).below(i, 4) == 0 ? index - length : index);
  });
  if (strays) fill.name = "uniform";
  fill_moved(params, fill, inputs);
}

Recipe gather() {
  return {
      .fills = {"bits", "out_of_range"},
      .inputs = [](const Params& params) { return std::vector<TensorInfo>{main_tensor(params), {{9}, DataType::s32}}; },
      .fill = fill_gather};
}

const Registration for_reshape("reshape", copy);
const Registration for_transpose("transpose", copy);
const Registration for_gather("gather", gather);

}  // namespace
}  // namespace opsweep::datasets
