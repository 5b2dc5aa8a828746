// Launches cl_kernels/pool2d.cl, which defines the terms. The variants:
//   square, square_strips  unrolled windows of 2x2 to 5x5, with one output or a strip for each work-item
//   packets, elements      any window, with a packet of channels or one channel for each work-item
#include "ops/pool2d.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>

#include "core/arithmetic.h"
#include "opencl/divisor.h"
#include "opencl/element_types.h"
#include "opencl/plan.h"
#include "opencl/word.h"

namespace opsweep::opencl {
namespace {

/// `Geometry` in pool2d.cl.
struct PoolGeometry {
  using Axis = std::array<std::uint32_t, 5>;
  Axis height, width;
  std::uint32_t channels, items;
  Divisor packets, columns, strips;
};

/// The build options WIDTH, TAPS, ROWS and STRIDE.
struct PoolOptions {
  std::size_t width;
  std::size_t taps;
  std::size_t rows = 1;
  std::size_t stride = 0;
};

void launch_pool(Plan& plan, const Problem& problem, PoolOptions options) {
  const ops::PoolTask task(problem);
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
  defines.struct_size("Geometry", sizeof(geometry)).struct_size("Scaling", sizeof(task.scaling));
  defines.struct_size("Divisor", sizeof(Divisor));
  const Entry entry = plan.kernel("pool2d.cl", "pool2d", defines);
  const std::size_t group = plan.group_size(entry, 128);
  plan.launch(entry, ceil_div(items, group), group, {input(0), output(), geometry, task.scaling});
}

}  // namespace

Choices pool2d(const Problem& problem, const Limits& limits) {
  require_type(problem.output.dtype,
               {DataType::f32, DataType::f16, DataType::bf16, DataType::qasymm8, DataType::qasymm8_signed});
  const ops::PoolTask task(problem);
  const auto with = [&](PoolOptions options) {
    return [&problem, options](Plan& plan) { launch_pool(plan, problem, options); };
  };
  const std::size_t size = size_of(problem.output.dtype);
  // The sums of a whole packet of codes take so many registers that, with a stride, too few loads are in flight.
  const std::size_t widest = task.averages && size == 1 && task.height.stride > 1 ? 8 : packet_bytes / size;
  const std::size_t width = task.channels == 3 ? 3 : std::gcd(task.channels, widest);
  const std::size_t side = task.height.window;
  const std::size_t stride = task.height.stride;
  const std::size_t packets = problem.output.elements() / width;

  Choices choices;
  if (side == task.width.window && side >= 2 && side <= 5 && stride <= 3) {
    choices = {{"square", with({width, side, 1, stride})},
               {"square_strips", with({width, side, ceil_div(4, stride), stride})}};
    // Strips save loads but leave fewer work-items, so they pay only for large outputs and short strides.
    if (packets >= limits.compute_units * 4096 && stride < 3) prefer(choices, "square_strips");
  }
  // A row of the window is loaded in equal batches of at most eight taps.
  const std::size_t taps = ceil_div(task.width.window, ceil_div(task.width.window, 8));
  if (width > 1) choices.push_back({"packets", with({width, taps})});
  // Large windows with few outputs leave a GPU mostly idle, and single channels give it more work-items.
  const bool prefer_elements = limits.is_cpu || (side * task.width.window > 9 && packets < limits.compute_units * 128);
  choices.insert(prefer_elements ? choices.begin() : choices.end(), {"elements", with({1, limits.is_cpu ? 1U : 8U})});
  return choices;
}

}  // namespace opsweep::opencl
