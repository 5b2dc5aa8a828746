#include <opsweep/ops/pool2d.h>

#include "harness/cases/recipe.h"

namespace opsweep::datasets {
namespace {

/// A line is one channel of one image, so that a spike or a NaN visits every pixel.
void fill_planes(const Params& params, Fill fill, std::vector<HostTensor>& inputs) {
  const Shape& shape = inputs[0].info().shape;
  fill.line_length = static_cast<std::size_t>(shape[1] * shape[2]);
  fill.line_stride = static_cast<std::size_t>(shape[3]);
  const auto op = from_params<Pool2d>(params);
  const std::array window = op.window.value_or(std::array{1, 1});
  if (op.fn == PoolFunction::average || fill.name == "sparse") {
    fill.terms = static_cast<std::size_t>(std::min<std::int64_t>(window[0], shape[1]) *
                                          std::min<std::int64_t>(window[1], shape[2]));
  }
  fill_tensor(inputs[0], fill);
}

Recipe pool2d() { return {.fill = fill_planes}; }

const Registration for_pool2d("pool2d", pool2d);

}  // namespace
}  // namespace opsweep::datasets
