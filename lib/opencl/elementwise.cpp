#include "opencl/elementwise.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

#include "core/arithmetic.h"
#include "opencl/divisor.h"
#include "opencl/word.h"

namespace opsweep::opencl {
namespace {

/// `PacketGrid` in elementwise.cl.
struct PacketGrid {
  std::uint32_t count;
  Divisor spacing;
};

/// The values of `Layout::access` in broadcast.cl.
enum class PacketAccess : std::uint32_t {
  dense,
  consecutive,
  repeated,
  crossing_consecutive,
  crossing_repeated,
  short_repeated
};

/// `Layout` in broadcast.cl.
struct OperandLayout {
  struct Run {
    Divisor below;
    Divisor size;
    std::uint32_t stride;
  };

  PacketAccess access;
  Divisor row;
  Divisor span;
  std::uint32_t run_count;
  std::array<Run, max_rank / 2> runs;
};

/// How many consecutive outputs read either consecutive elements of the operand, or one element repeatedly.
std::size_t row_length(const ops::Broadcast& operand) { return operand.period > 1 ? operand.period : operand.span; }

/// What SHORT_REPEATED in broadcast.cl asks for.
bool has_short_rows(const ops::Broadcast& operand, std::size_t width) {
  return operand.period == 1 && operand.span < width && operand.runs.size() == 1 && operand.runs[0].size >= width;
}

/// The kernel lets a packet cross the end of one span, or of many short rows.
bool takes_packets(const ops::Broadcast& operand, std::size_t width) {
  return operand.span >= width || operand.span == operand.elements || has_short_rows(operand, width);
}

OperandLayout layout_of(const ops::Broadcast& operand, std::size_t width) {
  using enum PacketAccess;
  const bool consecutive_row = operand.period > 1;
  OperandLayout layout{
      consecutive_row ? consecutive : repeated, Divisor(row_length(operand)), Divisor(operand.span), 0, {}};
  if (!operand.runs.empty() && row_length(operand) % width != 0)
    layout.access = consecutive_row ? crossing_consecutive : crossing_repeated;
  if (has_short_rows(operand, width)) layout.access = short_repeated;
  if (operand.dense()) layout.access = dense;
  for (const ops::Broadcast::Run& run : operand.runs) {
    layout.runs.at(layout.run_count++) = {Divisor(run.below), Divisor(run.size), word(run.stride)};
  }
  return layout;
}

/// A spacing, in packets, at which all of a work-item's packets read the same elements of each broadcast operand, so
/// that it loads them only once. Returns 0 if there is none, or if nothing is broadcast.
std::size_t shared_spacing(const Elementwise& kernel, std::size_t width, std::size_t packets) {
  const std::vector<ops::Broadcast>& operands = kernel.layouts;
  // Indices reach up to one block past the end of a tensor, and the backend leaves this much room below 2^31.
  constexpr std::size_t max_block = 1U << 24U;
  if (std::ranges::all_of(operands, &ops::Broadcast::dense)) return 0;
  // Consecutive work-items take consecutive packets only within one spacing. Try for a warp of them, and then for four.
  for (const std::size_t coalesced : {warp_size, std::size_t{4}}) {
    std::size_t spacing = coalesced * width;
    for (const ops::Broadcast& operand : operands) {
      if (!operand.dense() && spacing <= max_block) spacing = std::lcm(spacing, operand.period);
    }
    const std::size_t block = spacing * packets;
    const auto repeats = [&](const ops::Broadcast& operand) {
      if (operand.span == operand.elements) return block <= operand.span;
      // Packets that cross rows are loaded lane by lane, so it pays to share them even where some must be loaded anew.
      const bool crosses_rows = layout_of(operand, width).access == PacketAccess::crossing_consecutive;
      return operand.span % block == 0 || (crosses_rows && 2 * block <= operand.span);
    };
    if (block <= max_block && std::ranges::all_of(operands, repeats)) return spacing / width;
  }
  return 0;
}

/// Whether some aligned stretch of `block` outputs lies in two spans of an operand.
bool crosses_spans(const Elementwise& kernel, std::size_t block) {
  return std::ranges::any_of(kernel.layouts, [&](const ops::Broadcast& operand) {
    return operand.span != operand.elements && operand.span % block != 0;
  });
}

/// `spacing` comes from shared_spacing, or is 0 for packets that are one work-group apart.
void launch_packets(Plan& plan, const Problem& problem, Elementwise kernel, std::size_t width, std::size_t packets,
                    std::size_t spacing = 0) {
  kernel.defines.set("WIDTH", width).set("PACKETS", packets);
  kernel.defines.set("SHARED", spacing == 0 ? 0 : crosses_spans(kernel, spacing * width * packets) ? 2 : 1);
  kernel.defines.struct_size("PacketGrid", sizeof(PacketGrid)).struct_size("Divisor", sizeof(Divisor));
  kernel.defines.struct_size("Layout", sizeof(OperandLayout));
  const Entry entry = plan.kernel(kernel.file, kernel.kernel, kernel.defines);
  const std::size_t group = plan.group_size(entry, spacing > 0 ? 128 : 256);
  if (spacing == 0) spacing = group;
  const std::size_t count = problem.output.elements();
  std::vector<Argument> arguments{input(0), output(), PacketGrid{word(count), Divisor(spacing)}};
  arguments.insert(arguments.end(), kernel.arguments.begin(), kernel.arguments.end());
  for (const ops::Broadcast& operand : kernel.layouts) arguments.emplace_back(layout_of(operand, width));
  const std::size_t items = ceil_div(count, width * packets * spacing) * spacing;
  plan.launch(entry, ceil_div(items, group), group, arguments);
}

/// Whether every compute unit still gets many work-groups if each work-item takes several packets.
bool has_many_packets(const Problem& problem, const Limits& limits, std::size_t width) {
  return problem.output.elements() / width >= limits.compute_units * 8192;
}

/// Whether the device can run a work-item for every element at once. The time is then one work-item's latency, so the
/// kernel with the least work per item wins.
bool has_few_elements(const Problem& problem, const Limits& limits) {
  return problem.output.elements() <= limits.compute_units * 1024;
}

}  // namespace

Choices elementwise(const Problem& problem, const Limits& limits, const Elementwise& kernel) {
  const auto with_packets = [&](std::size_t width, std::size_t packets, std::size_t spacing = 0) {
    return [=, &problem](Plan& plan) { launch_packets(plan, problem, kernel, width, packets, spacing); };
  };
  std::size_t width = packet_bytes / kernel.widest;
  for (const ops::Broadcast& operand : kernel.layouts) {
    while (!takes_packets(operand, width)) width /= 2;
  }
  Choices choices;
  if (width > 1) {
    choices = {{"one_packet", with_packets(width, 1)},
               {"two_packets", with_packets(width, 2)},
               {"four_packets", with_packets(width, 4)}};
    const std::size_t shared_packets = width > 4 ? 4 : 8;
    if (const std::size_t spacing = shared_spacing(kernel, width, shared_packets); spacing > 0) {
      choices.push_back({"shared_operand", with_packets(width, shared_packets, spacing)});
    }
    if (has_many_packets(problem, limits, width)) {
      prefer(choices, "two_packets");
      prefer(choices, "shared_operand");
    }
  }
  // A CPU's compiler vectorizes across work-items itself.
  const bool prefer_elements = limits.is_cpu || has_few_elements(problem, limits);
  choices.insert(prefer_elements ? choices.begin() : choices.end(),
                 {"elements", with_packets(1, prefer_elements ? 1 : 4)});
  return choices;
}

Choices lookup(const Problem& problem, const Limits& limits, const ops::ByteTable& table) {
  const auto with_table = [&](bool local) {
    const std::size_t packets = !limits.is_cpu && has_many_packets(problem, limits, packet_bytes) ? 2 : 1;
    const std::size_t width = !limits.is_cpu && has_few_elements(problem, limits) ? 1 : packet_bytes;
    return [=, &problem](Plan& plan) {
      launch_packets(plan, problem,
                     {"lookup.cl", "lookup", Defines().set("LOCAL_TABLE", local ? 1 : 0), 1, {plan.table(table)}},
                     width, packets);
    };
  };
  Choices choices{{"local_table", with_table(true)}, {"global_table", with_table(false)}};
  if (limits.is_cpu) prefer(choices, "global_table");
  return choices;
}

}  // namespace opsweep::opencl
