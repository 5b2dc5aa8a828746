// Launches cl_kernels/transpose.cl. The variants:
//   rows      packets, where both sides are contiguous along one dimension
//   tiles     squares, where they are contiguous along different ones
//   elements  any layout
#include "ops/transpose.h"

#include "opencl/divisor.h"
#include "opencl/plan.h"
#include "opencl/word.h"

namespace opsweep::opencl {
namespace {

/// `Grid` in transpose.cl.
struct CopyGrid {
  struct Dimension {
    Divisor size;
    std::uint32_t from, to;
  };

  /// The first `coarse` dimensions are taken `step` elements at a time.
  CopyGrid(const ops::CopyTask& task, std::size_t coarse, std::size_t step) {
    for (const ops::CopyTask::Dimension& given : task.dimensions) {
      const std::size_t unit = rank < coarse ? step : 1;
      dimensions.at(rank++) = {Divisor(ceil_div(given.size, unit)), word(given.from * unit), word(given.to * unit)};
      count *= word(ceil_div(given.size, unit));
    }
  }

  std::uint32_t count = 1;
  std::uint32_t rank = 0;
  std::array<Dimension, max_rank> dimensions{};
};

Entry copy_kernel(Plan& plan, DataType type, std::size_t width, bool tiled, bool skewed = false) {
  Defines defines = Defines().set("TYPE", integer_of_same_size(type)).set("WIDTH", width).set("TILED", tiled ? 1 : 0);
  defines.set("SKEWED", skewed ? 1 : 0).struct_size("Grid", sizeof(CopyGrid)).struct_size("Divisor", sizeof(Divisor));
  return plan.kernel("transpose.cl", tiled ? "copy_tiles" : "copy_packets", defines);
}

void launch_tiles(Plan& plan, DataType type, const ops::CopyTask& task, const Limits& limits) {
  const bool large = std::min(task.dimensions[0].size, task.dimensions[1].size) > 32 && limits.local_bytes >= 32768;
  const std::size_t side = large ? 64 : 32;
  const std::size_t sector = 32 / size_of(type);
  const bool skewed = large && task.dimensions[0].size > side && task.dimensions[1].to % sector != 0;
  const Entry entry = copy_kernel(plan, type, side, true, skewed);
  ops::CopyTask covered = task;
  if (skewed) covered.dimensions[0].size += sector - 1;
  const CopyGrid grid(covered, 2, side);
  const std::array sizes{word(task.dimensions[0].size), word(task.dimensions[1].size)};
  const std::array strides{word(task.dimensions[0].from), word(task.dimensions[1].to)};
  plan.launch(entry, grid.count, plan.group_size(entry, 4 * side), {input(0), output(), grid, sizes, strides});
}

}  // namespace

Choices transpose(const Problem& problem, const Limits& limits) {
  const ops::CopyTask task(problem);
  const DataType type = problem.output.dtype;
  const auto in_packets = [&](std::size_t width) {
    return [type, width, grid = CopyGrid(task, 1, width)](Plan& plan) {
      launch_items(plan, copy_kernel(plan, type, width, false), grid.count, {input(0), output(), grid});
    };
  };
  Choices choices;
  const std::size_t width = packet_bytes / size_of(type);
  if (task.has_rows() && task.dimensions[0].size % width == 0) choices.push_back({"rows", in_packets(width), false});
  choices.push_back({"elements", in_packets(1), false});
  if (task.tiled()) {
    choices.push_back({"tiles", [=](Plan& plan) { launch_tiles(plan, type, task, limits); }, false});
    // A tile that is mostly empty wastes its work-group.
    if (std::min(task.dimensions[0].size, task.dimensions[1].size) >= 8) prefer(choices, "tiles");
  }
  return choices;
}

}  // namespace opsweep::opencl
