#include "ops/pool2d.h"

#include "opencl/divisor.h"
#include "opencl/plan.h"

namespace opsweep::opencl {
namespace {

/// The Geometry of cl_kernels/pool2d.cl.
struct PoolGeometry {
  using Axis = std::array<std::uint32_t, 5>;
  Axis height, width;
  std::uint32_t channels, items;
  Divisor packets, columns, strips;
};

/// The options of the same names.
struct PoolOptions {
  std::size_t width;
  std::size_t taps;
  std::size_t rows = 1;
  std::size_t stride = 0;
};

void launch_pool(Plan& plan, const Problem& problem, PoolOptions options) {
  const ops::PoolTask task(problem);
  const auto word = [](std::size_t value) { return static_cast<std::uint32_t>(value); };
  const auto axis = [&](const ops::PoolAxis& a) {
    return PoolGeometry::Axis{word(a.size), word(a.outputs), word(a.window), word(a.stride), word(a.before)};
  };
  const std::size_t packets = task.channels / options.width;
  const std::size_t strips = ceil_div(task.height.outputs, options.rows);
  const std::size_t items = task.images * strips * task.width.outputs * packets;
  const PoolGeometry geometry{axis(task.height), axis(task.width), word(task.channels),
                              word(items),       Divisor(packets), Divisor(task.width.outputs),
                              Divisor(strips)};
  Defines defines;
  defines.set("TYPE", problem.output.dtype).set("AVERAGE", task.averages ? 1 : 0).set("WIDTH", options.width);
  defines.set("TAPS", options.taps).set("ROWS", options.rows).set("STRIDE", options.stride);
  const Entry entry = plan.kernel("pool2d.cl", "pool2d", defines);
  const std::size_t group = plan.group_size(entry, 128);
  plan.launch(entry, ceil_div(items, group), group, {input(0), output(), geometry, task.scaling});
}

}  // namespace

Choices pool2d(const Problem& problem, const Limits& limits) {
  const ops::PoolTask task(problem);
  const auto with = [&](PoolOptions options) {
    return [&problem, options](Plan& plan) { launch_pool(plan, problem, options); };
  };
  const std::size_t size = size_of(problem.output.dtype);
  const std::size_t pixel_bytes = task.channels * size;
  const std::size_t width = pixel_bytes % 16 == 0 ? 16 / size : 1;
  const std::size_t side = task.height.window;
  const std::size_t stride = task.height.stride;
  const std::size_t packets = problem.output.elements() / width;

  Choices choices;
  if (side == task.width.window && (side == 2 || side == 3) && stride <= 2) {
    choices = {{"square", with({width, side, 1, stride})}, {"square_strips", with({width, side, 4 / stride, stride})}};
    if (packets >= limits.compute_units * 4096) prefer(choices, "square_strips");
  }
  if (width > 1) choices.push_back({"packets", with({width, 4})});
  // With few outputs of large windows, only more items can fill a GPU.
  const bool first = limits.is_cpu || (side * task.width.window > 9 && packets < limits.compute_units * 128);
  choices.insert(first ? choices.begin() : choices.end(), {"elements", with({1, limits.is_cpu ? 1U : 8U})});
  return choices;
}

}  // namespace opsweep::opencl
