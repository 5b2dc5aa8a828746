#include <opsweep/ops/pool2d.h>

#include "harness/probes/probes.h"

namespace opsweep::datasets {
namespace {

/// The elements of a whole window.
std::size_t window_size(const Pool2d& op, const Shape& shape) {
  const std::array window = op.window.value_or(std::array{1, 1});
  return static_cast<std::size_t>(std::min<std::int64_t>(window[0], shape[1]) *
                                  std::min<std::int64_t>(window[1], shape[2]));
}

/// A line is one channel of one image, so that a spike or a NaN visits every pixel.
void fill_planes(const Params& params, Fill fill, std::vector<HostTensor>& inputs) {
  const Shape& shape = inputs[0].info().shape;
  fill.line_length = static_cast<std::size_t>(shape[1] * shape[2]);
  fill.line_stride = static_cast<std::size_t>(shape[3]);
  const auto op = from_params<Pool2d>(params);
  if (op.fn == PoolFunction::average || fill.name == "sparse") fill.terms = window_size(op, shape);
  fill_tensor(inputs[0], fill);
}

std::vector<Params> pool_probes(const Params& params, const Arithmetic& arithmetic) {
  const auto op = from_params<Pool2d>(params);
  if (op.fn != PoolFunction::average) return {};
  return reduction_probes(params, {.terms = window_size(op, params.get<Shape>("shape")), .mean = true}, arithmetic);
}

/// The last pixel of the first window of each image.
void lose_a_pixel(const Params& params, std::vector<HostTensor>& inputs) {
  const auto op = from_params<Pool2d>(params);
  const Shape& shape = inputs[0].info().shape;
  const auto last = [&](std::size_t side) {
    return std::min<std::int64_t>(op.window.value_or(std::array{1, 1}).at(side) - op.padding.at(2 * side),
                                  shape[side + 1]) -
           1;
  };
  for (std::int64_t image = 0; image < shape[0]; ++image) {
    const std::int64_t first = ((image * shape[1] + last(0)) * shape[2] + last(1)) * shape[3];
    for (std::int64_t i = first; i < first + shape[3]; ++i)
      inputs[0].set(static_cast<std::size_t>(i), inputs[0].to_stored(0));
  }
}

Recipe pool2d() { return {.fill = fill_planes, .probes = pool_probes, .lose_a_term = lose_a_pixel}; }

const Registration for_pool2d("pool2d", pool2d);

}  // namespace
}  // namespace opsweep::datasets
