// Chooses and launches the kernels of softmax and log_softmax. cl_kernels/softmax_forms.cl defines the terms.
//
// The variants:
//   short_lines         a work-item for each short contiguous line, through local memory
//   line_per_group      a team holds a contiguous line in registers
//     _deep, _shallow   the same, with more or fewer packets for each member
//   line_in_two_passes  a work-group reads a long contiguous line twice
//   split_lines         several work-groups share a long line, over several launches
//   strided             a team holds strided lines in registers
//   line_per_item       no cooperation; takes any problem
//
// The thresholds and work-group sizes are empirical. They were first tuned on an H200.
#include "ops/softmax.h"

#include <opsweep/error.h>

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <string_view>
#include <vector>

#include "core/arithmetic.h"
#include "opencl/element_types.h"
#include "opencl/plan.h"
#include "opencl/word.h"

namespace opsweep::opencl {
namespace {

/// `SoftmaxTask` in softmax_forms.cl.
struct SoftmaxConstants {
  std::uint32_t lines;
  std::uint32_t length;
  std::uint32_t inner;
  float gain;
  float out_steps;
  float out_offset;
};

class SoftmaxLaunches {
 public:
  SoftmaxLaunches(const Problem& problem, const Limits& limits)
      : task_(problem), lines_(task_.lines), type_(problem.output.dtype), limits_(limits) {
    const bool logarithm = task_.form == ops::SoftmaxForm::logarithm;
    // The gain is kept above 0, because 0 times a logit of -infinity would be NaN. Only f32 logits can be so far apart
    // that this shows.
    const float least_gain = limits.has_subnormals ? FLT_TRUE_MIN : FLT_MIN;
    if (type_ == DataType::f32 && task_.gain < least_gain) {
      throw Unsupported("beta is subnormal, and the device flushes subnormal floats");
    }
    constants_ = {word(lines_.count()),
                  word(lines_.length),
                  word(lines_.inner),
                  std::max(finite_float(task_.gain * (logarithm ? 1 : std::numbers::log2e)), least_gain),
                  1 / problem.output.qinfo.scale,
                  static_cast<float>(problem.output.qinfo.offset)};
  }

  [[nodiscard]] Choices choices() const {
    Choices choices;
    const auto offer = [&](bool fits, const char* name, auto member, auto... values) {
      if (fits) choices.push_back({name, [*this, member, values...](Plan& plan) { (this->*member)(plan, values...); }});
    };
    using Self = SoftmaxLaunches;
    offer(fits_tile(), "short_lines", &Self::short_lines);
    offer(fits_team(usual_packets()), "line_per_group", &Self::line_per_group, usual_packets());
    offer(fits_team(deep_packets()), "line_per_group_deep", &Self::line_per_group, deep_packets());
    offer(fits_team(shallow_packets()), "line_per_group_shallow", &Self::line_per_group, shallow_packets());
    offer(fits_strided(), "strided", &Self::strided);
    offer(is_long(), "split_lines", &Self::split_lines);
    offer(fits_two_passes(), "line_in_two_passes", &Self::line_in_two_passes);
    offer(true, "line_per_item", &Self::line_per_item);
    prefer(choices, default_variant());
    return choices;
  }

 private:
  /// The variant that runs unless the user picks another. It is always one that fits.
  [[nodiscard]] std::string_view default_variant() const {
    if (limits_.is_cpu) return "line_per_item";
    const std::string_view any_length = is_long() ? "split_lines" : "line_per_item";

    if (lines_.inner > 1) {
      if (fits_strided()) return "strided";
      // With enough adjacent lines, a work-item for each both coalesces and fills the device.
      const bool many_columns = lines_.inner >= warp_size && lines_.count() >= 256 * limits_.compute_units;
      return many_columns ? "line_per_item" : any_length;
    }

    // A large team waits long at its barriers. Codes are so small that reading them twice costs less than that.
    const bool codes = is_byte_code(type_);
    const bool large_team =
        codes ? team_for(usual_packets()) > 256 : !fits_team(usual_packets()) && !fits_team(deep_packets());
    if (large_team && fills_device() && fits_two_passes()) return "line_in_two_passes";

    const bool whole_packets = lines_.length % packet_width() == 0;
    if (!whole_packets && fits_tile()) return "short_lines";

    // A line's partial packets and its fixed-point reciprocal cost the same however many packets a member holds.
    const bool costly_lines = !whole_packets || task_.form == ops::SoftmaxForm::fixed_point;
    if (is_small() || (!codes && packets_per_line() <= 16)) {
      // Fewer packets make a larger team, whose loads use whole memory sectors of a short line.
      if (fits_team(shallow_packets())) return "line_per_group_shallow";
    } else if (codes && costly_lines && lines_.length > 512 && fills_device()) {
      if (fits_team(deep_packets())) return "line_per_group_deep";
    } else if (fits_team(usual_packets())) {
      return "line_per_group";
    }

    // The preferred team is larger than the device's work-groups.
    if (fits_tile()) return "short_lines";
    if (fits_team(usual_packets())) return "line_per_group";
    return fits_team(deep_packets()) ? "line_per_group_deep" : any_length;
  }

  /// The rows that a work-item of `strided` holds in registers.
  static constexpr std::size_t max_strided_rows = 32;
  /// Each round of line_in_two_passes rescales a work-item's total. More would exceed the error bound of a sum.
  static constexpr std::size_t max_rounds = 32;
  /// The largest work-group that line_in_two_passes asks for.
  static constexpr std::size_t two_pass_group = 512;
  /// A peak and a total.
  static constexpr std::size_t summary_bytes = 2 * sizeof(float);

  [[nodiscard]] std::size_t packet_width() const { return lines_.inner == 1 ? packet_bytes / size_of(type_) : 1; }
  /// The packets that each member of a team holds. Every lane becomes a float in a register, so codes get fewer.
  [[nodiscard]] std::size_t usual_packets() const { return is_byte_code(type_) ? 2 : 4; }
  [[nodiscard]] std::size_t deep_packets() const { return 2 * usual_packets(); }
  [[nodiscard]] std::size_t shallow_packets() const { return is_small() ? 1 : usual_packets() / 2; }
  [[nodiscard]] bool is_long() const { return lines_.length > 256; }
  /// Whether a work-group for each line keeps every compute unit busy.
  [[nodiscard]] bool fills_device() const { return lines_.count() >= 2 * limits_.compute_units; }
  /// Whether the device can run a work-item for every packet at once.
  [[nodiscard]] bool is_small() const { return lines_.count() * packets_per_line() <= 512 * limits_.compute_units; }
  [[nodiscard]] std::size_t strided_team() const { return ceil_div(lines_.length, max_strided_rows); }
  /// A work-group must have room for at least eight teams side by side, so that their loads coalesce.
  [[nodiscard]] bool fits_strided() const {
    return lines_.inner > 1 && strided_team() <= std::min<std::size_t>(limits_.group_size, 256) / 8;
  }
  [[nodiscard]] std::size_t tile_bytes_per_line() const {
    return round_up(round_up(lines_.length, 8) * size_of(type_), packet_bytes);
  }
  /// Whether short_lines applies: a tile of 64 lines takes at most half of the local memory.
  [[nodiscard]] bool fits_tile() const {
    return lines_.inner == 1 && lines_.length <= 64 && 64 * tile_bytes_per_line() <= limits_.local_bytes / 2;
  }

  /// The running total is rescaled whenever the peak rises, which fixed point cannot do exactly.
  [[nodiscard]] bool fits_two_passes() const {
    return lines_.inner == 1 && is_long() && task_.form != ops::SoftmaxForm::fixed_point &&
           packets_per_line() <= max_rounds * usual_packets() * std::min(limits_.group_size, two_pass_group);
  }

  /// Whether a team fits in a work-group. Beyond 32 floats a member, only half of the largest group fits in the
  /// registers.
  [[nodiscard]] bool fits_team(std::size_t packets) const {
    return lines_.inner == 1 && team_for(packets) <= limits_.group_size / (packets * packet_width() > 32 ? 2 : 1);
  }

  /// Packets are aligned to the tensor, so a line that is not whole packets may touch one more.
  [[nodiscard]] std::size_t packets_per_line() const {
    const std::size_t width = packet_width();
    return ceil_div(lines_.length + (lines_.length % width == 0 || lines_.outer == 1 ? 0 : width - 1), width);
  }

  [[nodiscard]] std::size_t team_for(std::size_t packets) const {
    return std::bit_ceil(ceil_div(packets_per_line(), packets));
  }

  [[nodiscard]] Defines defines() const {
    Defines options = Defines().set("TYPE", type_).set("FORM", static_cast<std::size_t>(task_.form));
    return options.struct_size("SoftmaxTask", sizeof(SoftmaxConstants));
  }

  Buffer exp_table(Plan& plan) const {
    if (task_.form != ops::SoftmaxForm::fixed_point) return {};
    constexpr std::uint32_t term_bias = 2048;  // TERM_BIAS in softmax_forms.cl.
    std::vector<std::uint32_t> terms;
    for (const std::int32_t e : task_.exp_table()) terms.push_back(static_cast<std::uint32_t>(e) + term_bias);
    return plan.table(terms);
  }

  Entry packet_kernel(Plan& plan, std::string_view name, std::size_t packets, std::size_t least_group = 1) const {
    Defines options = defines().set("PACKETS", packets).set("WIDTH", packet_width());
    // A group has 65,536 registers, so 1024 work-items may use 64 each. The compiler does not know the group's size.
    if (least_group > 512 && limits_.nvidia_version > 0) options.limit_nvidia_registers(64);
    return plan.kernel("softmax_packets.cl", name, options);
  }

  void line_per_item(Plan& plan) const {
    const Entry entry = plan.kernel("softmax.cl", "line_per_item", defines());
    const std::size_t group = plan.group_size(entry, 64);
    plan.launch(entry, ceil_div(lines_.count(), group), group, {input(0), output(), constants_, exp_table(plan)});
  }

  void short_lines(Plan& plan) const {
    const Entry entry = plan.kernel("softmax.cl", "short_lines", defines().set("HELD", round_up(lines_.length, 8)));
    const std::size_t group = plan.group_size(entry, lines_.length <= 32 ? 128 : 64);
    plan.launch(entry, ceil_div(lines_.count(), group), group,
                {input(0), output(), constants_, exp_table(plan), Local{group * tile_bytes_per_line()}});
  }

  void line_per_group(Plan& plan, std::size_t packets) const {
    const std::size_t team = team_for(packets);
    const Entry entry = packet_kernel(plan, "line_per_group", packets, team);
    const std::size_t group = std::max(team, plan.group_size(entry, packets <= usual_packets() ? 128 : 64));
    plan.launch(
        entry, ceil_div(lines_.count(), group / team), group,
        {input(0), output(), constants_, exp_table(plan), std::countr_zero(team), Local{sizeof(float) * group}});
  }

  void line_in_two_passes(Plan& plan) const {
    const Entry entry = packet_kernel(plan, "line_in_two_passes", usual_packets());
    const std::size_t preferred = std::clamp<std::size_t>(team_for(4 * usual_packets()), 64, two_pass_group);
    const std::size_t least = team_for(max_rounds * usual_packets());
    const std::size_t group = std::max(least, plan.group_size(entry, preferred));
    plan.launch(entry, lines_.count(), group,
                {input(0), output(), constants_, exp_table(plan), ceil_div(packets_per_line(), usual_packets() * group),
                 Local{sizeof(float) * group}});
  }

  void split_lines(Plan& plan) const {
    const std::size_t packets = lines_.inner == 1 ? usual_packets() : 16;
    const Entry summarize = packet_kernel(plan, "summarize_segments", packets);
    const Entry merge = packet_kernel(plan, "merge_segments", packets);
    const Entry write = packet_kernel(plan, "write_segments", packets);
    const std::size_t group =
        std::min({plan.group_size(summarize, 128), plan.group_size(merge, 128), plan.group_size(write, 128)});
    const std::size_t segments = ceil_div(packets_per_line(), packets * group);
    const Buffer table = exp_table(plan);
    const Buffer parts = plan.scratch(summary_bytes * lines_.count() * segments);
    const Buffer merged = plan.scratch(summary_bytes * lines_.count());
    const Local local{sizeof(float) * group};

    const auto queue_summaries = [&](Buffer line_summaries) {
      plan.launch(summarize, lines_.count() * segments, group,
                  {input(0), constants_, table, segments, line_summaries, parts, local});
    };
    const auto queue_merge = [&] {
      plan.launch(merge, lines_.count(), group, {constants_, segments, parts, merged, local});
    };
    queue_summaries({});
    // Fixed-point sums cannot be rescaled, so they are taken again once the line's peak is known.
    if (task_.form == ops::SoftmaxForm::fixed_point) {
      queue_merge();
      queue_summaries(merged);
    }
    // With at most one summary for each work-item, every group merges its line's summaries itself, which saves a
    // launch.
    const bool merges_first = segments > group;
    if (merges_first) queue_merge();
    plan.launch(write, lines_.count() * segments, group,
                {input(0), output(), constants_, table, segments, merges_first ? merged : parts,
                 merges_first ? 1 : segments, local});
  }

  void strided(Plan& plan) const {
    // A work-item takes a 32-bit word of adjacent lines, if rows are a whole number of words apart.
    const std::size_t per_word = 4 / size_of(type_);
    const std::size_t width = lines_.inner % per_word == 0 ? per_word : 1;
    const std::size_t team = strided_team();
    const std::size_t held = round_up(ceil_div(lines_.length, team), 4);
    const Entry entry = plan.kernel("softmax_strided.cl", "strided", defines().set("WIDTH", width).set("HELD", held));
    const std::size_t most = plan.group_size(entry, team == 1 ? 64 : 256);
    const std::size_t across = std::max<std::size_t>(std::bit_floor(most / team), 1);
    const std::size_t group = across * team;
    plan.launch(entry, ceil_div(lines_.count() / width, across), group,
                {input(0), output(), constants_, exp_table(plan), std::countr_zero(across), lines_.length / team,
                 lines_.length % team, Local{2 * sizeof(float) * group}});
  }

  ops::SoftmaxTask task_;
  ops::Lines lines_;
  DataType type_;
  Limits limits_;
  SoftmaxConstants constants_{};
};

}  // namespace

Choices softmax(const Problem& problem, const Limits& limits) {
  require_type(problem.output.dtype, {DataType::f32, DataType::f16, DataType::qasymm8, DataType::qasymm8_signed});
  return SoftmaxLaunches(problem, limits).choices();
}

Choices log_softmax(const Problem& problem, const Limits& limits) { return softmax(problem, limits); }

}  // namespace opsweep::opencl
