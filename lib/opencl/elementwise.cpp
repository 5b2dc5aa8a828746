#include "opencl/elementwise.h"

#include "opencl/divisor.h"

namespace opsweep::opencl {
namespace {

// cl_kernels/broadcast.cl has the same types.

enum class PacketAccess : std::uint32_t { dense, neighbours, repeated, crossing_neighbours, crossing_repeated };

struct OperandLayout {
  struct Run {
    Divisor below;
    Divisor size;
    std::uint32_t stride;
  };

  PacketAccess access;

  Divisor row;
  std::uint32_t run_count;
  std::array<Run, max_rank / 2> runs;
};

/// The outputs in a row read neighbours, or all the same element.
std::size_t row_of(const ops::Broadcast& operand) { return operand.period > 1 ? operand.period : operand.span; }

/// A packet may cross the end of one row, or of several if they are all the same.
bool takes_packets(const ops::Broadcast& operand, std::size_t width) {
  return row_of(operand) >= width || operand.span == operand.elements;
}

OperandLayout layout_of(const ops::Broadcast& operand, std::size_t width) {
  using enum PacketAccess;
  const bool moves = operand.period > 1;
  OperandLayout layout{moves ? neighbours : repeated, Divisor(row_of(operand)), 0, {}};
  if (!operand.runs.empty() && row_of(operand) % width != 0)
    layout.access = moves ? crossing_neighbours : crossing_repeated;
  if (operand.dense()) layout.access = dense;
  for (const ops::Broadcast::Run& run : operand.runs) {
    layout.runs.at(layout.run_count++) = {Divisor(run.below), Divisor(run.size),
                                          static_cast<std::uint32_t>(run.stride)};
  }
  return layout;
}

void launch_packets(Plan& plan, const Problem& problem, Elementwise kernel, std::size_t width, std::size_t packets) {
  const Entry entry =
      plan.kernel(kernel.file, kernel.kernel, kernel.defines.set("WIDTH", width).set("PACKETS", packets));
  const std::size_t count = problem.output.elements();
  std::vector<Argument> arguments{input(0), output(), count};
  arguments.insert(arguments.end(), kernel.arguments.begin(), kernel.arguments.end());
  for (const ops::Broadcast& operand : kernel.layouts) arguments.emplace_back(layout_of(operand, width));
  const std::size_t group = plan.group_size(entry, 256);
  plan.launch(entry, ceil_div(count, width * packets * group), group, arguments);
}

/// Whether several packets an item still leave every compute unit with many groups.
bool has_many_packets(const Problem& problem, const Limits& limits, std::size_t width) {
  return problem.output.elements() / width >= limits.compute_units * 8192;
}

}  // namespace

Choices elementwise(const Problem& problem, const Limits& limits, const Elementwise& kernel) {
  const auto shaped = [&](std::size_t width, std::size_t packets) {
    return [=, &problem](Plan& plan) { launch_packets(plan, problem, kernel, width, packets); };
  };
  const std::size_t width = 16 / kernel.widest;
  Choices choices;
  if (std::ranges::all_of(kernel.layouts,
                          [&](const ops::Broadcast& operand) { return takes_packets(operand, width); })) {
    choices = {{"one_packet", shaped(width, 1)}, {"two_packets", shaped(width, 2)}, {"four_packets", shaped(width, 4)}};
    if (has_many_packets(problem, limits, width)) prefer(choices, "two_packets");
  }
  // A CPU's compiler makes vectors of neighbouring items itself.
  choices.insert(limits.is_cpu ? choices.begin() : choices.end(), {"elements", shaped(1, limits.is_cpu ? 1 : 4)});
  return choices;
}

Choices lookup(const Problem& problem, const Limits& limits, const ops::ByteTable& table) {
  const auto held_in = [&](bool local) {
    const std::size_t packets = !limits.is_cpu && has_many_packets(problem, limits, 16) ? 2 : 1;
    return [=, &problem](Plan& plan) {
      launch_packets(plan, problem,
                     {"lookup.cl", "lookup", Defines().set("LOCAL_TABLE", local ? 1 : 0), 1, {plan.table(table)}}, 16,
                     packets);
    };
  };
  Choices choices{{"local_table", held_in(true)}, {"global_table", held_in(false)}};
  if (limits.is_cpu) prefer(choices, "global_table");
  return choices;
}

}  // namespace opsweep::opencl
