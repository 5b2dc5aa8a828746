// Chooses and launches the kernels of reduce. cl_kernels/reduce_forms.cl and reduce_parts.cl define the terms.
//
// The variants, where DIRECTION is `along` for contiguous lines and `across` for strided ones:
//   short_lines       a work-item for each short contiguous line, through local memory
//   DIRECTION_lines   a team for each output, or for each packet of adjacent outputs
//   DIRECTION_split   several teams for each, where there are too few outputs to fill the device
//   DIRECTION_narrow  as DIRECTION_lines with single elements for packets, which gives small problems more work-items
//   output_per_item   no cooperation; the default on a CPU
//
// The thresholds and work-group sizes are empirical. They were tuned on an H100 and an H200.
#include "ops/reduce.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string>
#include <string_view>

#include "core/arithmetic.h"
#include "opencl/element_types.h"
#include "opencl/plan.h"
#include "opencl/word.h"

namespace opsweep::opencl {
namespace {

using std::size_t, std::uint32_t;

/// `Walk` in reduce_forms.cl.
std::array<uint32_t, 6> words_of(const ops::Walk& walk) {
  std::array<uint32_t, 6> words{};
  std::ranges::transform(walk.strides, std::ranges::transform(walk.sizes, words.begin(), word).out, word);
  return words;
}

/// `ReduceTask` in reduce_forms.cl.
struct ReduceConstants {
  std::array<uint32_t, 6> kept;
  std::array<uint32_t, 6> reduced;
  uint32_t outputs;
  uint32_t lines;
  uint32_t length;
  uint32_t matrices;
  float sign;
  float zero;
  float factor;
  std::int32_t exponent;
  float out_offset;
};

/// `Split` in reduce_parts.cl.
struct ReduceSplit {
  uint32_t parts;
  uint32_t segments;
  uint32_t segment_length;
  uint32_t matrices;
  uint32_t teams_log2;
};

/// The size of `Accumulator` in reduce_forms.cl.
constexpr size_t accumulator_bytes = 8;

/// The values of `PARTS` in reduce_parts.cl.
enum class PartMerging : size_t { unsplit, next_launch, last_group };

class ReduceLaunches {
 public:
  ReduceLaunches(const Problem& problem, const Limits& limits)
      : task_(problem), type_(problem.inputs[0].dtype), outputs_(problem.output.elements()), limits_(limits) {
    const float sign = task_.negated ? -1 : 1;
    constants_ = {words_of(task_.kept),
                  words_of(task_.reduced),
                  word(outputs_),
                  word(task_.lines()),
                  word(task_.length()),
                  word(task_.reduced.count()),
                  sign,
                  sign * static_cast<float>(problem.inputs[0].qinfo.offset),
                  task_.factor,
                  task_.exponent,
                  static_cast<float>(problem.output.qinfo.offset)};
  }

  [[nodiscard]] Choices choices() const {
    const std::string direction = task_.along ? "along" : "across";
    ReduceLaunches narrow = *this;
    narrow.narrow_ = true;
    Choices choices;
    if (has_short_lines()) choices.push_back({"short_lines", [*this](Plan& plan) { short_lines(plan); }});
    choices.push_back({direction + "_lines", [*this](Plan& plan) { launch_teams(plan, false); }});
    if (elements_per_output() > 256)
      choices.push_back({direction + "_split", [*this](Plan& plan) { launch_teams(plan, true); }});
    choices.push_back({direction + "_narrow", [narrow](Plan& plan) { narrow.launch_teams(plan, false); }});
    choices.push_back({"output_per_item", [*this](Plan& plan) { output_per_item(plan); }});

    if (limits_.is_cpu) {
      prefer(choices, "output_per_item");
    } else if (narrow.is_small() && !has_long_packet_lines()) {
      prefer(choices, direction + "_narrow");
    } else if (splitting_pays()) {
      prefer(choices, direction + "_split");
    } else if (!tile_pays()) {
      prefer(choices, direction + "_lines");
    }
    return choices;
  }

 private:
  [[nodiscard]] size_t largest_group() const { return narrow_ ? 1024 : 256; }
  [[nodiscard]] size_t elements_per_output() const { return task_.length() * task_.reduced.count(); }
  [[nodiscard]] bool has_short_lines() const {
    return task_.along && constants_.matrices == 1 &&
           task_.length() <= (task_.form == ops::ReduceForm::index ? 128 : 64);
  }

  /// Lines of whole packets gain nothing from local memory, and neither does a sum of codes that fills a few packets.
  [[nodiscard]] bool tile_pays() const {
    const bool sums_codes = is_byte_code(type_) && task_.form == ops::ReduceForm::sum;
    return task_.length() % packet_width() != 0 && (!sums_codes || task_.length() < 2 * packet_width());
  }

  /// Whether each line is contiguous, whole packets, and has at least one packet for each lane of a warp.
  [[nodiscard]] bool has_long_packet_lines() const {
    return task_.along && constants_.matrices == 1 && task_.length() % packet_width() == 0 &&
           loads_per_line() >= warp_size;
  }

  /// Whether the device has a work-item for every few elements, so that the time is one work-item's latency.
  [[nodiscard]] bool is_small() const {
    return outputs_ * elements_per_output() <= 2 * items_to_fill_device() &&
           rounds_per_item(team_size(largest_group())) <= 2;
  }

  [[nodiscard]] size_t packet_width() const {
    if (narrow_) return 1;
    const size_t widest = packet_bytes / size_of(type_);
    if (task_.along) return widest;
    // Across lines, each lane has an accumulator of its own, so the width is capped to save registers.
    const size_t width = std::min({widest, size_t{8}, std::bit_floor(task_.columns)});
    // A narrower packet that is aligned is better than a ragged one, down to 8 bytes.
    const size_t aligned = std::gcd(task_.columns, width);
    return aligned * size_of(type_) >= 8 || width < 4 ? aligned : width;
  }

  /// `RAGGED` in reduce_groups.cl. Along lines it masks every packet, which pays only where many are at a line's end.
  [[nodiscard]] bool is_ragged() const {
    return task_.columns % packet_width() != 0 && (!task_.along || task_.length() <= 48 * packet_width());
  }

  /// Without splitting.
  [[nodiscard]] size_t teams_needed() const {
    return task_.along ? outputs_ : outputs_ / task_.columns * ceil_div(task_.columns, packet_width());
  }
  [[nodiscard]] size_t loads_per_line() const {
    if (!task_.along) return task_.length();
    // A ragged line starts at any multiple of this within a packet.
    const size_t step = is_ragged() ? std::gcd(task_.length(), packet_width()) : packet_width();
    return ceil_div(task_.length() + packet_width() - step, packet_width());
  }
  /// `IN_FLIGHT` in reduce_groups.cl. A round is that many loads. A short line gets no more than it can use.
  [[nodiscard]] size_t loads_in_flight() const {
    if (!task_.along) return 8;
    const size_t team = std::bit_ceil(ceil_div(loads_per_line(), 4));
    return narrow_ || team > warp_size ? 4 : std::max<size_t>(ceil_div(loads_per_line(), team), 2);
  }
  /// More work-items than a GPU runs at once, so that a partly filled last wave costs little.
  [[nodiscard]] size_t items_to_fill_device() const { return 4096 * limits_.compute_units; }
  /// Across lines, each work-item leaves a packet of accumulators to merge, so it pays to have only one wave of them.
  [[nodiscard]] size_t items_wanted() const {
    if (task_.along || packet_width() < 4) return items_to_fill_device();
    // Eight compensated sums take so many registers that a wave is smaller.
    return items_to_fill_device() / (size_of(type_) == 2 && task_.form == ops::ReduceForm::sum ? 8 : 4);
  }

  /// The work-items that share a line: enough to fill the device, and no more than the line has work for. Where
  /// possible, a whole warp still reads adjacent memory.
  [[nodiscard]] size_t team_size(size_t group) const {
    const size_t useful = std::bit_ceil(ceil_div(loads_per_line(), loads_in_flight()));
    const size_t needed = std::bit_ceil(ceil_div(items_wanted(), teams_needed()));
    // A long line holds its team for many rounds. Larger teams finish sooner, so less of the device idles at the end.
    // An index gains nothing by that, because it costs more to merge.
    const size_t growth = task_.form == ops::ReduceForm::index ? 1 : 4;
    if (task_.along) return std::min({useful, std::max(growth * needed, warp_size), group});
    // Across lines, it is adjacent teams whose loads coalesce, so the group must keep room for several.
    const size_t adjacent_teams = std::min(
        {std::bit_ceil(ceil_div(task_.columns, packet_width())), size_t{narrow_ && useful > 32 ? 8U : 32U}, group});
    // Where rows are very short, a team reads several adjacent ones.
    const size_t least =
        narrow_ ? warp_size / adjacent_teams : std::bit_floor(packet_bytes / (task_.columns * size_of(type_)));
    return std::min({useful, std::max(needed, least), group / adjacent_teams});
  }

  /// Small groups are preferred, because a group holds its share of a compute unit until its last line is done.
  [[nodiscard]] size_t preferred_group() const {
    const size_t team = team_size(largest_group());
    if (narrow_) return std::clamp<size_t>(task_.along ? team : warp_size * team, 256, largest_group());
    if (task_.along) return std::max<size_t>(team, 64);
    // Where a group has whole rows, a larger one leaves fewer parts to merge.
    return teams_needed() <= warp_size ? 512 : 128;
  }

  [[nodiscard]] size_t rounds_per_item(size_t team) const {
    return ceil_div(loads_per_line(), team * loads_in_flight()) * task_.reduced.count();
  }

  /// A second launch costs about as much as a few rounds of loads.
  [[nodiscard]] bool splitting_pays() const {
    const size_t team = team_size(largest_group());
    return teams_needed() * team < items_wanted() && rounds_per_item(team) > 6;
  }

  /// Cuts each output into enough parts to fill the device: first by matrices, then into segments of whole rounds.
  [[nodiscard]] ReduceSplit split_for(size_t team, bool split) const {
    const size_t matrices = task_.reduced.count();
    if (!split) return {1, 1, word(task_.length()), word(matrices)};
    const size_t wanted =
        std::max<size_t>(std::min(ceil_div(items_wanted(), teams_needed() * team), rounds_per_item(team)), 2);
    const size_t matrices_per_part = ceil_div(matrices, wanted);
    const size_t round_length = team * loads_in_flight() * (task_.along ? packet_width() : 1);
    const size_t cuts = task_.along && is_ragged() ? 1 : ceil_div(wanted, matrices);
    const size_t segment = round_up(ceil_div(task_.length(), cuts), round_length);
    const size_t segments = ceil_div(task_.length(), segment);
    return {word(segments * ceil_div(matrices, matrices_per_part)), word(segments), word(segment),
            word(matrices_per_part)};
  }

  [[nodiscard]] Defines defines() const {
    Defines options = Defines().set("TYPE", type_).set("FORM", static_cast<size_t>(task_.form));
    return options.struct_size("ReduceTask", sizeof(ReduceConstants)).struct_size("Accumulator", accumulator_bytes);
  }

  Entry group_kernel(Plan& plan, std::string_view name, PartMerging merging) const {
    Defines options = defines().set("WIDTH", packet_width()).set("PARTS", static_cast<size_t>(merging));
    options.set("IN_FLIGHT", loads_in_flight()).set("RAGGED", is_ragged() ? 1 : 0);
    options.set("ONE_MATRIX", task_.kept.count() * task_.reduced.count() == 1 ? 1 : 0);
    options.struct_size("Split", sizeof(ReduceSplit));
    // A group has 65,536 registers, and up to 1024 work-items if narrow, else 512.
    if (limits_.nvidia_version > 0) options.limit_nvidia_registers(narrow_ ? 64 : 128);
    return plan.kernel("reduce_groups.cl", name, options);
  }

  void output_per_item(Plan& plan) const {
    const Entry entry = plan.kernel("reduce.cl", "output_per_item", defines());
    const size_t group = plan.group_size(entry, 64);
    plan.launch(entry, ceil_div(outputs_, group), group,
                {input(0), output(), constants_, task_.along ? task_.columns : 1, task_.along ? 1 : task_.columns});
  }

  void short_lines(Plan& plan) const {
    const Entry entry = group_kernel(plan, "short_lines", PartMerging::unsplit);
    constexpr size_t max_tile_bytes = 12288;
    const size_t line_bytes = task_.length() * size_of(type_);
    const size_t group = plan.group_size(entry, std::min<size_t>(std::bit_floor(max_tile_bytes / line_bytes), 128));
    // A work-item takes several lines in turn, so that it has enough bytes in flight.
    const size_t turns = outputs_ < items_to_fill_device() ? 1 : std::max<size_t>(64 / line_bytes, 1);
    const size_t tile_lines = turns * group;
    plan.launch(entry, ceil_div(outputs_, tile_lines), group,
                {input(0), output(), constants_, tile_lines,
                 Local{round_up(tile_lines * line_bytes, packet_bytes) + packet_bytes}});
  }

  void launch_teams(Plan& plan, bool split) const {
    using enum PartMerging;
    // The last group can merge the parts if it has PTX's acquire and release atomics, and the parts are few.
    const bool last_can_merge = plan.nvidia_version() >= 70 && outputs_ <= 64 &&
                                outputs_ * split_for(team_size(preferred_group()), split).parts <= 16384;
    const PartMerging merging = !split ? unsplit : last_can_merge ? last_group : next_launch;
    const Entry entry = group_kernel(plan, task_.along ? "along_lines" : "across_lines", merging);
    const size_t least_group = merging == last_group ? std::bit_ceil(outputs_) : 1;
    const size_t group = std::max(plan.group_size(entry, preferred_group()), least_group);
    const size_t team = team_size(group);
    ReduceSplit layout = split_for(team, split);
    layout.teams_log2 = word(std::countr_zero(group / team));
    const Buffer parts = split ? plan.scratch(accumulator_bytes * outputs_ * layout.parts) : Buffer{};
    const Buffer arrivals = merging == last_group ? plan.table(std::array{uint32_t{0}}) : Buffer{};
    const size_t groups = task_.along ? ceil_div(teams_needed() * layout.parts, group / team)
                                      : ceil_div(teams_needed(), group / team) * layout.parts;
    plan.launch(entry, groups, group,
                {input(0), output(), constants_, layout, parts, arrivals, Local{accumulator_bytes * group}});
    if (merging == next_launch) merge_parts(plan, layout, parts);
  }

  void merge_parts(Plan& plan, ReduceSplit layout, Buffer parts) const {
    const Entry entry = group_kernel(plan, "merge_parts", PartMerging::next_launch);
    const size_t group = plan.group_size(entry, layout.parts > 256 ? 512 : largest_group());
    // At least four adjacent teams, so that their loads use whole memory sectors. Teams are no larger than it takes to
    // give each member eight parts, which is PARTS_IN_FLIGHT.
    const size_t adjacent_teams = std::min({std::bit_ceil(outputs_), size_t{4}, group});
    const size_t teams = group / std::min(std::bit_ceil(ceil_div(layout.parts, 8)), group / adjacent_teams);
    layout.teams_log2 = word(std::countr_zero(teams));
    plan.launch(entry, ceil_div(outputs_, teams), group,
                {output(), constants_, layout, parts, Local{accumulator_bytes * group}});
  }

  ops::ReduceTask task_;
  DataType type_;
  size_t outputs_;
  Limits limits_;
  ReduceConstants constants_{};
  bool narrow_ = false;  ///< Planning a DIRECTION_narrow variant, in which a packet is one element.
};

}  // namespace

Choices reduce(const Problem& problem, const Limits& limits) {
  using enum DataType;
  require_type(problem.inputs[0].dtype, {f32, f16, bf16, s32, qasymm8, qasymm8_signed});
  return ReduceLaunches(problem, limits).choices();
}

}  // namespace opsweep::opencl
