// Launches cl_kernels/scaled_product.cl. scaled_layer.cl defines the terms. The variants:
//   one_row, few_rows, many_rows  the rows that share each unpacked weight
//   int8_NAME                     the same on quantized activations, where the caller allows operands=int8
#include "opencl/scaled_product.h"

#include "opencl/scaled_factors.h"

namespace opsweep::opencl {
namespace {

/// `int8_block` is 0 for activations that stay floats.
void launch_panels(Plan& plan, const ScaledFactors& factors, const Limits& limits, std::size_t rows,
                   std::size_t int8_block) {
  std::vector<Argument> arguments = factors.common_arguments(plan, false);
  const std::size_t row_bytes = factors.layer.slices * quantized_slice_bytes;
  const bool fused = int8_block > 0 && rows == 1 && factors.task.rows() == 1 && row_bytes + 4096 <= limits.local_bytes;
  Defines defines =
      factors.defines().set("ROWS", rows).set("QUANTIZED", int8_block > 0 ? 1 : 0).set("FUSED", fused ? 1 : 0);
  if (fused) defines.set("TYPE", factors.task.input.dtype);
  // The choice of teams below counts on room for 32 warps.
  if (fused && plan.nvidia_version() > 0) defines.limit_nvidia_registers(64);
  const Entry entry = plan.kernel("scaled_product.cl", "multiply_panels", defines);
  const std::size_t tiles = factors.task.weight_sets * factors.layer.panels * ceil_div(factors.task.rows(), rows);
  // Enough teams to fill a GPU with 64 warps on each compute unit, if the depth and the registers allow. Fetching ahead
  // takes twice the registers, and gains most if all the groups run at once.
  const std::size_t filling =
      fused ? 32 / ceil_div(tiles, limits.compute_units) : std::bit_ceil(ceil_div(64 * limits.compute_units, tiles));
  const std::size_t teams = std::min(
      {filling, std::bit_floor(factors.layer.slices / factors.block.slices), std::size_t{rows == 1 ? 16U : 8U}});
  const std::size_t group = std::max(
      plan.group_size(entry, factors.panel * (limits.is_cpu ? 1 : std::max<std::size_t>(teams, fused ? 4 : 2))),
      factors.panel);
  if (fused) {
    arguments.insert(arguments.end(), {input(0), int8_block / ops::slice_elements, Local{row_bytes}});
  } else {
    arguments.emplace_back(factors.convert_activations(plan, int8_block));
  }
  arguments.emplace_back(Local{4 * rows * group});
  plan.launch(entry, tiles, group, arguments);
}

}  // namespace

Choices scaled_product(const Problem& problem, const Limits& limits) {
  const ScaledFactors factors(problem, limits);
  const ops::ProductTask& task = factors.task;
  require_float(task.input.dtype);
  std::array<std::pair<std::string, std::size_t>, 3> forms{{{"few_rows", 4}, {"one_row", 1}, {"many_rows", 16}}};
  // A CPU gains little by the others, and takes seconds to compile each.
  if (!limits.is_cpu) std::swap(forms[0], forms.at(task.rows() == 1 ? 1 : task.rows() > 8 ? 2 : 0));
  Choices choices;
  const auto offer = [&](const std::string& prefix, std::size_t int8_block, const Arithmetic& needed) {
    for (const auto& [name, rows] : forms)
      choices.push_back(
          {prefix + name, [=](Plan& plan) { launch_panels(plan, factors, limits, rows, int8_block); }, true, needed});
  };
  if (const std::size_t block = ops::int8_activation_block(problem); block > 0 && task.has_scaled_weights())
    offer("int8_", block, {.operands = Arithmetic::Operands::int8, .int8_block = problem.allowed.int8_block});
  offer("", 0, {});
  return choices;
}

}  // namespace opsweep::opencl
