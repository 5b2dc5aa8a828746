#include "ops/softmax.h"

#include <numbers>

#include "opencl/plan.h"

namespace opsweep::opencl {
namespace {

/// `Shared` in softmax_forms.cl.
struct Shared {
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
    shared_ = {static_cast<std::uint32_t>(lines_.count()),
               static_cast<std::uint32_t>(lines_.length),
               static_cast<std::uint32_t>(lines_.inner),
               std::max(finite_float(task_.gain * (logarithm ? 1 : std::numbers::log2e)), FLT_MIN),
               1 / problem.output.qinfo.scale,
               static_cast<float>(problem.output.qinfo.offset)};
  }

  [[nodiscard]] Choices choices() const {
    Choices choices;
    const auto offer = [&](bool fits, const char* name, auto member, auto... values) {
      if (fits) choices.push_back({name, [*this, member, values...](Plan& plan) { (this->*member)(plan, values...); }});
    };
    using Self = SoftmaxLaunches;
    offer(fits_staged(), "short_lines", &Self::short_lines);
    offer(fits_team(few_packets()), "line_per_group", &Self::line_per_group, few_packets());
    offer(fits_team(2 * few_packets()), "line_per_group_deep", &Self::line_per_group, 2 * few_packets());
    const std::size_t fewest = is_small() ? 1 : few_packets() / 2;
    offer(fits_team(fewest), "line_per_group_shallow", &Self::line_per_group, fewest);
    offer(fits_strided(), "strided", &Self::strided);
    offer(lines_.length > 256, "split_lines", &Self::split_lines);
    offer(fits_two_passes(), "line_in_two_passes", &Self::line_in_two_passes);
    offer(true, "line_per_item", &Self::line_per_item);
    prefer(choices, favourite());
    return choices;
  }

 private:
  /// If it is not on offer, the first that is will do.
  [[nodiscard]] std::string_view favourite() const {
    if (limits_.is_cpu) return "line_per_item";
    if (lines_.inner > 1) {
      const bool many_columns = lines_.inner >= 32 && lines_.count() >= 256 * limits_.compute_units;
      return many_columns && !fits_strided() ? "line_per_item" : "strided";
    }
    // A large team waits long at its barriers, which costs codes more than a second read does.
    const bool codes = size_of(type_) == 1;
    const bool large_team =
        codes ? team_for(few_packets()) > 256 : !fits_team(few_packets()) && !fits_team(2 * few_packets());
    if (large_team && fills_device() && fits_two_passes()) return "line_in_two_passes";
    const bool whole_packets = lines_.length % packet_width() == 0;
    if (!whole_packets && fits_staged()) return "short_lines";
    // With a larger team, a warp's loads cover whole sectors of a short line.
    if (is_small() || (!codes && packets_per_line() <= 16)) return "line_per_group_shallow";
    // More packets share the cost of a line's two edges, or of its reciprocal.
    const bool costly_lines = !whole_packets || task_.form == ops::SoftmaxForm::fixed_point;
    return codes && costly_lines && lines_.length > 512 && fills_device() ? "line_per_group_deep" : "line_per_group";
  }

  static constexpr std::size_t max_rows = 32;
  /// Each round adds roundings to an item's total, which must stay within the bound of a sum.
  static constexpr std::size_t max_rounds = 32;
  static constexpr std::size_t two_pass_group = 512;

  [[nodiscard]] std::size_t packet_width() const { return lines_.inner == 1 ? 16 / size_of(type_) : 1; }
  [[nodiscard]] std::size_t few_packets() const { return size_of(type_) == 1 ? 2 : 4; }
  [[nodiscard]] bool fills_device() const { return lines_.count() >= 2 * limits_.compute_units; }
  /// The device holds an item for each packet at once.
  [[nodiscard]] bool is_small() const { return lines_.count() * packets_per_line() <= 512 * limits_.compute_units; }
  [[nodiscard]] std::size_t strided_team() const { return ceil_div(lines_.length, max_rows); }
  [[nodiscard]] bool fits_strided() const {
    return lines_.inner > 1 && strided_team() <= std::min<std::size_t>(limits_.group_size, 256) / 8;
  }
  [[nodiscard]] std::size_t staged_bytes_per_line() const {
    return round_up(round_up(lines_.length, 8) * size_of(type_), 16);
  }
  [[nodiscard]] bool fits_staged() const {
    return lines_.inner == 1 && lines_.length <= 64 && 64 * staged_bytes_per_line() <= limits_.local_bytes / 2;
  }

  /// Fixed-point sums cannot be rescaled.
  [[nodiscard]] bool fits_two_passes() const {
    return lines_.inner == 1 && lines_.length > 256 && task_.form != ops::SoftmaxForm::fixed_point &&
           packets_per_line() <= max_rounds * few_packets() * std::min(limits_.group_size, two_pass_group);
  }

  /// Beyond 32 floats an item, a full group would not fit in the registers.
  [[nodiscard]] bool fits_team(std::size_t packets) const {
    return lines_.inner == 1 && team_for(packets) <= limits_.group_size / (packets * packet_width() > 32 ? 2 : 1);
  }

  /// Packets are aligned in the tensor, so a line of odd length may touch one more.
  [[nodiscard]] std::size_t packets_per_line() const {
    const std::size_t width = packet_width();
    return ceil_div(lines_.length + (lines_.length % width == 0 || lines_.outer == 1 ? 0 : width - 1), width);
  }

  [[nodiscard]] std::size_t team_for(std::size_t packets) const {
    return std::bit_ceil(ceil_div(packets_per_line(), packets));
  }

  [[nodiscard]] Defines defines() const {
    return Defines().set("TYPE", type_).set("FORM", static_cast<std::size_t>(task_.form));
  }

  Buffer exp_table(Plan& plan) const {
    if (task_.form != ops::SoftmaxForm::fixed_point) return {};
    constexpr std::uint32_t term_bias = 2048;  // As in softmax_forms.cl.
    std::vector<std::uint32_t> terms;
    for (const std::int32_t e : task_.exp_table()) terms.push_back(static_cast<std::uint32_t>(e) + term_bias);
    return plan.table(terms);
  }

  Entry packet_kernel(Plan& plan, std::string_view name, std::size_t packets, std::size_t least_group = 1) const {
    Defines options = defines().set("PACKETS", packets).set("WIDTH", packet_width());
    // A group has 65,536 registers, and the driver says only at the launch that they do not suffice.
    if (least_group > 512 && limits_.nvidia_version > 0) options.limit_nvidia_registers(64);
    return plan.kernel("softmax_packets.cl", name, options);
  }

  void line_per_item(Plan& plan) const {
    const Entry entry = plan.kernel("softmax.cl", "line_per_item", defines());
    const std::size_t group = plan.group_size(entry, 64);
    plan.launch(entry, ceil_div(lines_.count(), group), group, {input(0), output(), shared_, exp_table(plan)});
  }

  void short_lines(Plan& plan) const {
    const Entry entry = plan.kernel("softmax.cl", "short_lines", defines().set("HELD", round_up(lines_.length, 8)));
    const std::size_t group = plan.group_size(entry, lines_.length <= 32 ? 128 : 64);
    plan.launch(entry, ceil_div(lines_.count(), group), group,
                {input(0), output(), shared_, exp_table(plan), Local{group * staged_bytes_per_line()}});
  }

  void line_per_group(Plan& plan, std::size_t packets) const {
    const std::size_t team = team_for(packets);
    const Entry entry = packet_kernel(plan, "line_per_group", packets, team);
    const std::size_t group = std::max(team, plan.group_size(entry, packets <= few_packets() ? 128 : 64));
    plan.launch(entry, ceil_div(lines_.count(), group / team), group,
                {input(0), output(), shared_, exp_table(plan), std::countr_zero(team), Local{4 * group}});
  }

  void line_in_two_passes(Plan& plan) const {
    const Entry entry = packet_kernel(plan, "line_in_two_passes", few_packets());
    const std::size_t preferred = std::clamp<std::size_t>(team_for(4 * few_packets()), 64, two_pass_group);
    const std::size_t least = team_for(max_rounds * few_packets());
    const std::size_t group = std::max(least, plan.group_size(entry, preferred));
    plan.launch(entry, lines_.count(), group,
                {input(0), output(), shared_, exp_table(plan), ceil_div(packets_per_line(), few_packets() * group),
                 Local{4 * group}});
  }

  void split_lines(Plan& plan) const {
    const std::size_t packets = lines_.inner == 1 ? few_packets() : 16;
    const Entry summarize = packet_kernel(plan, "summarize_segments", packets);
    const Entry merge = packet_kernel(plan, "merge_segments", packets);
    const Entry write = packet_kernel(plan, "write_segments", packets);
    const std::size_t group =
        std::min({plan.group_size(summarize, 128), plan.group_size(merge, 128), plan.group_size(write, 128)});
    const std::size_t segments = ceil_div(packets_per_line(), packets * group);
    const Buffer table = exp_table(plan);
    const Buffer parts = plan.scratch(8 * lines_.count() * segments);
    const Buffer merged = plan.scratch(8 * lines_.count());
    const Local local{4 * group};

    const auto queue_summaries = [&](Buffer known_peaks) {
      plan.launch(summarize, lines_.count() * segments, group,
                  {input(0), shared_, table, segments, known_peaks, parts, local});
    };
    const auto queue_merge = [&] {
      plan.launch(merge, lines_.count(), group, {shared_, segments, parts, merged, local});
    };
    queue_summaries({});
    // Fixed-point sums cannot be rescaled, so they are taken again once the line's peak is known.
    if (task_.form == ops::SoftmaxForm::fixed_point) {
      queue_merge();
      queue_summaries(merged);
    }
    // Up to a summary for each item, every group can merge them itself, and a launch is saved.
    const bool premerged = segments > group;
    if (premerged) queue_merge();
    plan.launch(
        write, lines_.count() * segments, group,
        {input(0), output(), shared_, table, segments, premerged ? merged : parts, premerged ? 1 : segments, local});
  }

  void strided(Plan& plan) const {
    // A word of neighbouring lines for each item, where rows start on whole words.
    const std::size_t per_word = 4 / size_of(type_);
    const std::size_t width = lines_.inner % per_word == 0 ? per_word : 1;
    const std::size_t team = strided_team();
    const std::size_t held = round_up(ceil_div(lines_.length, team), 4);
    const Entry entry = plan.kernel("softmax_strided.cl", "strided", defines().set("WIDTH", width).set("HELD", held));
    const std::size_t most = plan.group_size(entry, team == 1 ? 64 : 256);
    const std::size_t across = std::max<std::size_t>(std::bit_floor(most / team), 1);
    const std::size_t group = across * team;
    plan.launch(entry, ceil_div(lines_.count() / width, across), group,
                {input(0), output(), shared_, exp_table(plan), std::countr_zero(across), lines_.length / team,
                 lines_.length % team, Local{8 * group}});
  }

  ops::SoftmaxTask task_;
  ops::Lines lines_;
  DataType type_;
  Limits limits_;
  Shared shared_{};
};

}  // namespace

Choices softmax(const Problem& problem, const Limits& limits) { return SoftmaxLaunches(problem, limits).choices(); }
Choices log_softmax(const Problem& problem, const Limits& limits) { return softmax(problem, limits); }

}  // namespace opsweep::opencl
