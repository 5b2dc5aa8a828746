// Launches cl_kernels/norm.cl. The variants:
//   packets, elements  a team for each line, with packets if it is at least one long
//   line_per_item      no team, and so no barrier, for CPUs
#include "ops/norm.h"

#include "opencl/plan.h"
#include "opencl/word.h"

namespace opsweep::opencl {
namespace {

/// `Norm` in norm.cl.
struct NormArgument {
  enum class Optional : std::uint32_t { absent, like_input, wide };

  std::uint32_t lines, length, team;
  Optional weights, biases;
  float epsilon;
  std::uint32_t ahead;
};

constexpr std::size_t largest_group = 512;

void launch_norm(Plan& plan, const Problem& problem, const Limits& limits, std::size_t width, bool teams) {
  const ops::NormTask task(problem);
  const DataType type = problem.output.dtype;
  // The smallest team that holds its line. With too few lines to fill a GPU, a member has one packet, to end sooner.
  const std::size_t most_held = width > 1 ? 6 : 8;
  const bool fills_device = task.lines >= 4 * limits.compute_units;
  const std::size_t packets = task.length / width;
  // A team under 64 elements wide reads memory in runs that are too short.
  const std::size_t least_team = std::bit_floor(std::min(packets, 64 / std::max<std::size_t>(width, 4)));
  const std::size_t wanted =
      teams ? std::max(std::bit_ceil(ceil_div(packets, fills_device ? most_held : 1)), least_team) : 1;
  const auto kind_of = [&](std::size_t index) {
    using enum NormArgument::Optional;
    return index == 0 ? absent : problem.inputs[index].dtype == type ? like_input : wide;
  };
  // Small problems can afford spare registers and branches, and so they share one program.
  const bool specialized = teams && fills_device && !limits.is_cpu;
  const std::size_t held = !teams        ? 1
                           : specialized ? std::min(ceil_div(packets, std::min(wanted, largest_group)), most_held)
                                         : most_held;
  Defines defines =
      Defines().set("TYPE", type).set("WIDTH", width).set("HELD", held).set("CENTRED", task.centred ? 1 : 0);
  defines.set("RAGGED", task.length % width != 0 ? 1 : 0).set("SPECIALIZED", specialized ? 1 : 0);
  if (specialized) {
    defines.set("WEIGHTS", static_cast<std::size_t>(kind_of(task.weights_input)));
    defines.set("BIASES", static_cast<std::size_t>(kind_of(task.bias_input)));
  }
  const Entry entry = plan.kernel("norm.cl", "norm_lines",
                                  defines.set("TEAMS", teams ? 1 : 0).struct_size("Norm", sizeof(NormArgument)));
  const std::size_t group =
      plan.group_size(entry, limits.is_cpu ? 16 : std::clamp<std::size_t>(wanted, 128, largest_group));
  const std::size_t team = std::min(wanted, group);
  const NormArgument norm{word(task.lines),
                          word(task.length),
                          word(team),
                          kind_of(task.weights_input),
                          kind_of(task.bias_input),
                          task.epsilon,
                          word(prefetch_lead_bytes / size_of(type))};
  plan.launch(entry, ceil_div(task.lines * team, group), group,
              {input(0), output(), input(task.weights_input), input(task.bias_input), norm, Local{4 * group}});
}

}  // namespace

Choices layer_norm(const Problem& problem, const Limits& limits) {
  require_float(problem.output.dtype);
  const std::size_t width = packet_bytes / size_of(problem.output.dtype);
  Choices choices;
  const auto offer = [&](const char* name, std::size_t own_width, bool teams) {
    choices.push_back(
        {name, [&, own_width, teams](Plan& plan) { launch_norm(plan, problem, limits, own_width, teams); }});
  };
  const std::size_t length = ops::NormTask(problem).length;
  if (length >= width) offer("packets", width, true);
  offer("elements", 1, true);
  offer("line_per_item", length % width == 0 ? width : 1, false);
  if (limits.is_cpu) prefer(choices, "line_per_item");
  return choices;
}

Choices rms_norm(const Problem& problem, const Limits& limits) { return layer_norm(problem, limits); }

}  // namespace opsweep::opencl
