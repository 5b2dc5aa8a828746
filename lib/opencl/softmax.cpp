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
    const auto bound = [&](auto member, auto... values) {
      return [*this, member, values...](Plan& plan) { (this->*member)(plan, values...); };
    };
    Choices choices;
    if (lines_.inner == 1) {
      if (fits_staged()) choices.push_back({"short_lines", bound(&SoftmaxLaunches::short_lines)});
      if (team_for(few_packets()) <= limits_.group_size) {
        choices.push_back({"line_per_group", bound(&SoftmaxLaunches::line_per_group, few_packets())});
      }
      if (team_for(2 * few_packets()) <= deep_team_limit()) {
        choices.push_back({"line_per_group_deep", bound(&SoftmaxLaunches::line_per_group, 2 * few_packets())});
      }
      if (lines_.length % packet_width() == 0) {
        prefer(choices, "line_per_group");  // Whole packets need no staging.
      } else if (size_of(type_) == 1 && lines_.length > 512 && fills_device()) {
        prefer(choices, "line_per_group_deep");  // More packets share the cost of the line's two edges.
      }
    } else if (row_groups() <= std::min<std::size_t>(limits_.group_size, 256) / 8) {
      choices.push_back({"strided", bound(&SoftmaxLaunches::strided)});
    }
    if (lines_.length > 256) choices.push_back({"split_lines", bound(&SoftmaxLaunches::split_lines)});
    if (fits_two_passes()) choices.push_back({"line_in_two_passes", bound(&SoftmaxLaunches::line_in_two_passes)});
    // A large team waits long at its barriers, which costs codes more than a second read does.
    const bool large_team = size_of(type_) == 1 && team_for(few_packets()) > 256;
    if (fills_device() && (large_team || (!choices.empty() && choices.front().name == "split_lines"))) {
      prefer(choices, "line_in_two_passes");
    }
    choices.push_back({"line_per_item", bound(&SoftmaxLaunches::line_per_item)});
    const bool many_columns = lines_.inner >= 32 && lines_.count() >= 256 * limits_.compute_units;
    if (limits_.is_cpu || (many_columns && choices.front().name != "strided")) prefer(choices, "line_per_item");
    return choices;
  }

 private:
  static constexpr std::size_t max_rows = 32;
  /// Each round adds roundings to an item's total, which must stay within the bound of a sum.
  static constexpr std::size_t max_rounds = 32;
  static constexpr std::size_t two_pass_group = 512;

  [[nodiscard]] std::size_t packet_width() const { return lines_.inner == 1 ? 16 / size_of(type_) : 1; }
  [[nodiscard]] std::size_t few_packets() const { return size_of(type_) == 1 ? 2 : 4; }
  [[nodiscard]] bool fills_device() const { return lines_.count() >= 2 * limits_.compute_units; }
  [[nodiscard]] std::size_t row_groups() const { return ceil_div(lines_.length, max_rows); }
  [[nodiscard]] std::size_t rows_per_item() const { return round_up(ceil_div(lines_.length, row_groups()), 8); }
  [[nodiscard]] std::size_t staged_bytes_per_line() const {
    return round_up(round_up(lines_.length, 8) * size_of(type_), 16);
  }
  [[nodiscard]] bool fits_staged() const {
    return lines_.length <= 64 && 64 * staged_bytes_per_line() <= limits_.local_bytes / 2;
  }

  /// Fixed-point sums cannot be rescaled.
  [[nodiscard]] bool fits_two_passes() const {
    return lines_.inner == 1 && lines_.length > 256 && task_.form != ops::SoftmaxForm::fixed_point &&
           packets_per_line() <= max_rounds * few_packets() * std::min(limits_.group_size, two_pass_group);
  }

  /// Beyond 32 floats an item, a full group would not fit in the registers.
  [[nodiscard]] std::size_t deep_team_limit() const {
    return type_ == DataType::f32 ? limits_.group_size : limits_.group_size / 2;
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
    return task_.form == ops::SoftmaxForm::fixed_point ? plan.table(task_.exp_table()) : Buffer{};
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
    const std::size_t group = std::max(team, plan.group_size(entry, packets == few_packets() ? 128 : 64));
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
    const Entry entry =
        plan.kernel("softmax_strided.cl", "strided", defines().set("WIDTH", width).set("HELD", rows_per_item()));
    const std::size_t most = plan.group_size(entry, row_groups() == 1 ? 64 : 256);
    const std::size_t across = std::max<std::size_t>(std::bit_floor(most / row_groups()), 1);
    const std::size_t group = across * row_groups();
    plan.launch(entry, ceil_div(lines_.count() / width, across), group,
                {input(0), output(), shared_, exp_table(plan), std::countr_zero(across), Local{4 * group}});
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
