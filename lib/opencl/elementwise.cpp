#include "opencl/elementwise.h"

#include <numeric>

#include "opencl/divisor.h"

namespace opsweep::opencl {
namespace {

// cl_kernels/elementwise.cl and broadcast.cl have the same types.

struct PacketWalk {
  std::uint32_t count;
  Divisor across;
};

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

/// The distance in packets at which an item's packets all meet the same elements of each broadcast operand, or 0.
std::size_t shared_distance(const std::vector<ops::Broadcast>& operands, std::size_t width, std::size_t packets) {
  constexpr std::size_t largest_block = 1U << 24U;
  if (std::ranges::all_of(operands, &ops::Broadcast::dense)) return 0;
  // Whole cache lines for neighbouring items, if they can be had.
  for (const std::size_t neighbours : {32, 4}) {
    std::size_t distance = neighbours * width;
    for (const ops::Broadcast& operand : operands) {
      if (!operand.dense() && distance <= largest_block) distance = std::lcm(distance, operand.period);
    }
    const std::size_t block = distance * packets;
    const auto repeats = [&](const ops::Broadcast& operand) {
      return operand.span == operand.elements ? block <= operand.span : operand.span % block == 0;
    };
    if (block <= largest_block && std::ranges::all_of(operands, repeats)) return distance / width;
  }
  return 0;
}

/// `across` is a shared_distance, or 0.
void launch_packets(Plan& plan, const Problem& problem, Elementwise kernel, std::size_t width, std::size_t packets,
                    std::size_t across = 0) {
  kernel.defines.set("WIDTH", width).set("PACKETS", packets).set("SHARED", across > 0 ? 1 : 0);
  const Entry entry = plan.kernel(kernel.file, kernel.kernel, kernel.defines);
  const std::size_t group = plan.group_size(entry, across > 0 ? 128 : 256);
  if (across == 0) across = group;
  const std::size_t count = problem.output.elements();
  std::vector<Argument> arguments{input(0), output(), PacketWalk{static_cast<std::uint32_t>(count), Divisor(across)}};
  arguments.insert(arguments.end(), kernel.arguments.begin(), kernel.arguments.end());
  for (const ops::Broadcast& operand : kernel.layouts) arguments.emplace_back(layout_of(operand, width));
  const std::size_t items = ceil_div(count, width * packets * across) * across;
  plan.launch(entry, ceil_div(items, group), group, arguments);
}

/// Whether several packets an item still leave every compute unit with many groups.
bool has_many_packets(const Problem& problem, const Limits& limits, std::size_t width) {
  return problem.output.elements() / width >= limits.compute_units * 8192;
}

/// The device holds an item for each element at once, and the shortest code is then the quickest.
bool has_few_elements(const Problem& problem, const Limits& limits) {
  return problem.output.elements() <= limits.compute_units * 1024;
}

}  // namespace

Choices elementwise(const Problem& problem, const Limits& limits, const Elementwise& kernel) {
  const auto shaped = [&](std::size_t width, std::size_t packets, std::size_t across = 0) {
    return [=, &problem](Plan& plan) { launch_packets(plan, problem, kernel, width, packets, across); };
  };
  const std::size_t width = 16 / kernel.widest;
  Choices choices;
  if (std::ranges::all_of(kernel.layouts,
                          [&](const ops::Broadcast& operand) { return takes_packets(operand, width); })) {
    choices = {{"one_packet", shaped(width, 1)}, {"two_packets", shaped(width, 2)}, {"four_packets", shaped(width, 4)}};
    const std::size_t sharing = width > 4 ? 4 : 8;
    if (const std::size_t across = shared_distance(kernel.layouts, width, sharing); across > 0) {
      choices.push_back({"shared_operand", shaped(width, sharing, across)});
    }
    if (has_many_packets(problem, limits, width)) {
      prefer(choices, "two_packets");
      prefer(choices, "shared_operand");
    }
  }
  // A CPU's compiler makes vectors of neighbouring items itself.
  const bool singly = limits.is_cpu || has_few_elements(problem, limits);
  choices.insert(singly ? choices.begin() : choices.end(), {"elements", shaped(1, singly ? 1 : 4)});
  return choices;
}

Choices lookup(const Problem& problem, const Limits& limits, const ops::ByteTable& table) {
  const auto held_in = [&](bool local) {
    const std::size_t packets = !limits.is_cpu && has_many_packets(problem, limits, 16) ? 2 : 1;
    const std::size_t width = !limits.is_cpu && has_few_elements(problem, limits) ? 1 : 16;
    return [=, &problem](Plan& plan) {
      launch_packets(plan, problem,
                     {"lookup.cl", "lookup", Defines().set("LOCAL_TABLE", local ? 1 : 0), 1, {plan.table(table)}},
                     width, packets);
    };
  };
  Choices choices{{"local_table", held_in(true)}, {"global_table", held_in(false)}};
  if (limits.is_cpu) prefer(choices, "global_table");
  return choices;
}

}  // namespace opsweep::opencl
