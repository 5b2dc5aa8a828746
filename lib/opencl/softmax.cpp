// Launches the kernels of softmax and log_softmax. cl_kernels/softmax_forms.cl defines the terms.
//
// The variants:
//   short_lines         a work-item or a small team for each short contiguous line, through local memory
//   line_per_group      a team holds a contiguous line in registers
//     _deep, _shallow   the same, with more or fewer packets for each member
//   line_in_two_passes  a work-group reads a long contiguous line twice
//   split_lines         several work-groups share a long line: in one launch on NVIDIA, and otherwise in several
//   strided             a team holds strided lines in registers
//   line_per_item       no cooperation; takes any problem
//
// The work-group sizes were tuned on an H100 and an H200.
#include "ops/softmax.h"

#include <opsweep/error.h>

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <numeric>
#include <string_view>
#include <vector>

#include "core/arithmetic.h"
#include "opencl/divisor.h"
#include "opencl/element_types.h"
#include "opencl/plan.h"
#include "opencl/softmax_sizing.h"
#include "opencl/word.h"

namespace opsweep::opencl {
namespace {

/// `SoftmaxTask` in softmax_forms.cl.
struct SoftmaxConstants {
  std::uint32_t lines;
  std::uint32_t length;
  Divisor inner;
  float gain;
  float out_per_code;
  float out_per_octave;
  float out_zero;
  std::uint32_t ahead;
};

class SoftmaxLaunches {
 public:
  SoftmaxLaunches(const Problem& problem, const Limits& limits)
      : task_(problem),
        lines_(task_.lines),
        type_(problem.output.dtype),
        limits_(limits),
        sizing_(task_, type_, limits) {
    const bool natural_gain = task_.form == ops::SoftmaxForm::logarithm && !is_byte_code(type_);
    const double out_range = 255.0 * problem.output.qinfo.scale;
    const int lowest_code = type_ == DataType::qasymm8_signed ? -128 : 0;
    // The gain is kept above 0, because 0 times a logit of -infinity would be NaN. Only f32 logits can be so far apart
    // that this shows.
    const float least_gain = limits.has_subnormals ? FLT_TRUE_MIN : FLT_MIN;
    if (type_ == DataType::f32 && task_.gain < least_gain) {
      throw Unsupported("beta is subnormal, and the device flushes subnormal floats");
    }
    constants_ = {word(lines_.count()),
                  word(lines_.length),
                  Divisor(lines_.inner),
                  std::max(finite_float(task_.gain * (natural_gain ? 1 : std::numbers::log2e)), least_gain),
                  finite_float(task_.gain / out_range),
                  finite_float(std::numbers::ln2 / out_range),
                  static_cast<float>(problem.output.qinfo.offset - lowest_code) / 255,
                  0};
  }

  [[nodiscard]] Choices choices() const {
    Choices choices;
    const auto offer = [&](bool fits, const char* name, auto member, auto... values) {
      if (fits) choices.push_back({name, [*this, member, values...](Plan& plan) { (this->*member)(plan, values...); }});
    };
    using Self = SoftmaxLaunches;
    offer(sizing_.fits_tile(), "short_lines", &Self::short_lines);
    offer(sizing_.fits_team(sizing_.usual_packets()), "line_per_group", &Self::line_per_group, sizing_.usual_packets());
    offer(sizing_.fits_team(sizing_.deep_packets()), "line_per_group_deep", &Self::line_per_group,
          sizing_.deep_packets());
    offer(sizing_.fits_team(sizing_.shallow_packets()), "line_per_group_shallow", &Self::line_per_group,
          sizing_.shallow_packets());
    offer(sizing_.fits_strided(), "strided", &Self::strided);
    offer(sizing_.is_long(), "split_lines", &Self::split_lines);
    offer(sizing_.fits_two_passes(), "line_in_two_passes", &Self::line_in_two_passes);
    offer(true, "line_per_item", &Self::line_per_item);
    prefer(choices, sizing_.default_variant());
    return choices;
  }

 private:
  /// A peak and a total.
  static constexpr std::size_t summary_bytes = 2 * sizeof(float);

  [[nodiscard]] Defines defines() const {
    Defines options = Defines().set("TYPE", type_).set("FORM", static_cast<std::size_t>(task_.form));
    return options.struct_size("SoftmaxTask", sizeof(SoftmaxConstants)).struct_size("Divisor", sizeof(Divisor));
  }

  Buffer exp_table(Plan& plan) const {
    if (task_.form != ops::SoftmaxForm::fixed_point) return {};
    constexpr std::uint32_t term_bias = 2048;  // TERM_BIAS in softmax_forms.cl.
    std::vector<std::uint32_t> terms;
    for (const std::int32_t e : task_.exp_table()) terms.push_back(static_cast<std::uint32_t>(e) + term_bias);
    return plan.table(terms);
  }

  Entry packet_kernel(Plan& plan, std::string_view file, std::string_view name, std::size_t packets,
                      std::size_t least_group = 1) const {
    Defines options = defines().set("PACKETS", packets).set("WIDTH", sizing_.packet_width());
    // A group has 65,536 registers, so 1024 work-items may use 64 each. The compiler does not know the group's size.
    if (least_group > 512 && limits_.nvidia_version > 0) options.limit_nvidia_registers(64);
    return plan.kernel(file, name, options);
  }

  void line_per_item(Plan& plan) const {
    const Entry entry = plan.kernel("softmax.cl", "line_per_item", defines());
    const std::size_t group = plan.group_size(entry, 64);
    plan.launch(entry, ceil_div(lines_.count(), group), group, {input(0), output(), constants_, exp_table(plan)});
  }

  /// For a kernel whose work-groups wait so long at barriers that their loads come in bursts.
  [[nodiscard]] SoftmaxConstants constants_with_prefetch() const {
    SoftmaxConstants constants = constants_;
    constants.ahead = word(prefetch_lead_bytes / size_of(type_));
    return constants;
  }

  void short_lines(Plan& plan) const {
    const std::size_t team = sizing_.tile_team();
    const std::size_t held_bytes = sizing_.held_by(team) * size_of(type_);
    // A team takes several lines in turn, so that its members have enough bytes in flight.
    const std::size_t turns = sizing_.is_small() ? 1 : std::max<std::size_t>(64 / held_bytes, 1);
    // The tile of a large team may start within a packet, which takes one more.
    const std::size_t batch = ceil_div(turns * held_bytes + (team > 8 ? 1 : 0), packet_bytes);
    const Entry entry =
        plan.kernel("softmax.cl", "short_lines",
                    defines().set("HELD", sizing_.held_by(team)).set("TEAM", team).set("TILE_BATCH", batch));
    const std::size_t group = std::max(team, plan.group_size(entry, limits_.local_bytes < 32768 ? 64 : 128));
    const std::size_t tile_lines = turns * group / team;
    const Local tile{round_up(tile_lines * lines_.length * size_of(type_), packet_bytes) + packet_bytes};
    plan.launch(entry, ceil_div(lines_.count(), tile_lines), group,
                {input(0), output(), constants_, exp_table(plan), tile_lines, sizing_.line_spacing(team, group), tile,
                 Local{sizeof(float) * group}});
  }

  void line_per_group(Plan& plan, std::size_t most_packets) const {
    const std::size_t team = sizing_.team_for(most_packets);
    const Entry entry =
        packet_kernel(plan, "softmax_packets.cl", "line_per_group", ceil_div(sizing_.packets_per_line(), team), team);
    const std::size_t group =
        std::max(team, plan.group_size(entry, most_packets <= sizing_.usual_packets() ? 128 : 64));
    plan.launch(entry, ceil_div(lines_.count(), group / team), group,
                {input(0), output(), team > warp_size ? constants_with_prefetch() : constants_, exp_table(plan),
                 std::countr_zero(team), Local{sizeof(float) * group}});
  }

  void line_in_two_passes(Plan& plan) const {
    const Entry entry = packet_kernel(plan, "softmax_packets.cl", "line_in_two_passes", sizing_.usual_packets());
    const std::size_t preferred =
        std::clamp<std::size_t>(sizing_.team_for(4 * sizing_.usual_packets()), 64, SoftmaxSizing::two_pass_group);
    const std::size_t least = sizing_.team_for(SoftmaxSizing::max_rounds * sizing_.usual_packets());
    const std::size_t group = std::max(least, plan.group_size(entry, preferred));
    plan.launch(entry, lines_.count(), group,
                {input(0), output(), constants_, exp_table(plan), Local{sizeof(float) * group}});
  }

  void split_lines(Plan& plan) const {
    if (sizing_.fits_exchange(plan.nvidia_version())) {
      exchange_segments(plan);
    } else {
      segments_in_two_passes(plan);
    }
  }

  void exchange_segments(Plan& plan) const {
    const std::size_t packets = is_byte_code(type_) ? 1 : 2;
    Defines options = defines().set("PACKETS", packets).set("WIDTH", sizing_.packet_width());
    options.set("SHARES", sizing_.exchange_packets() / packets).limit_nvidia_registers(80);
    const Entry entry = plan.kernel("softmax_exchange.cl", "exchange_segments", options);
    std::size_t group = plan.group_size(entry, 128);
    while (!sizing_.exchanges_in(group)) group *= 2;
    const std::size_t segments = ceil_div(sizing_.packets_per_line(), sizing_.exchange_packets() * group);
    const std::size_t groups = lines_.count() * segments;
    plan.launch(entry, groups, group,
                {input(0), output(), constants_with_prefetch(), segments,
                 plan.table(std::vector<std::uint64_t>(groups)), Local{sizeof(float) * group}});
  }

  void segments_in_two_passes(Plan& plan) const {
    const std::size_t packets = lines_.inner == 1 ? sizing_.usual_packets() : 16;
    const Entry summarize = packet_kernel(plan, "softmax_segments.cl", "summarize_segments", packets);
    const Entry merge = packet_kernel(plan, "softmax_segments.cl", "merge_segments", packets);
    const Entry write = packet_kernel(plan, "softmax_segments.cl", "write_segments", packets);
    const std::size_t group =
        std::min({plan.group_size(summarize, 128), plan.group_size(merge, 128), plan.group_size(write, 128)});
    const std::size_t segments = ceil_div(sizing_.packets_per_line(), packets * group);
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
    const std::size_t team = sizing_.strided_team();
    const std::size_t held = sizing_.held_by(team);
    const bool few_lines = lines_.count() < 2048 * limits_.compute_units;
    // A work-item takes a packet of adjacent lines: a word of each row, or more if it has few rows.
    const std::size_t row_bytes = few_lines ? 4 : std::clamp<std::size_t>(std::bit_floor(128 / held), 4, packet_bytes);
    const std::size_t width = std::gcd(lines_.inner, row_bytes / size_of(type_));
    // Where a few rows of narrow packets leave too few bytes in flight, it takes several packets of lines.
    const std::size_t held_bytes = held * width * size_of(type_);
    const std::size_t turns = few_lines ? 1 : std::clamp<std::size_t>(std::bit_floor(packet_bytes / held_bytes), 1, 4);
    Defines options =
        defines().set("WIDTH", width).set("HELD", held).set("TURNS", turns).set("TEAMS", team > 1 ? 1 : 0);
    std::size_t preferred = team == 1 && few_lines ? 64 : 256;
    // A larger group reads a longer run of each row, and so shares fewer sectors with its neighbours. With one float of
    // each row, there are registers for any group, and with two 16-bit floats for 384 work-items.
    if (held > 16 && limits_.nvidia_version > 0 && !sizing_.is_small()) {
      if (type_ == DataType::f32) {
        preferred = team > 16 ? 1024 : 512;
        options.limit_nvidia_registers(64);
      } else if (!is_byte_code(type_) && std::bit_floor(512 / team) * team <= 384) {
        preferred = 512;
      }
    }
    const Entry entry = plan.kernel("softmax_strided.cl", "strided", options);
    const std::size_t most = plan.group_size(entry, preferred);
    const std::size_t across = std::max<std::size_t>(std::bit_floor(most / team), 1);
    const std::size_t group = across * team;
    plan.launch(entry, ceil_div(lines_.count() / width, across * turns), group,
                {input(0), output(), constants_, exp_table(plan), std::countr_zero(across), lines_.length / team,
                 lines_.length % team, Local{2 * sizeof(float) * group}});
  }

  ops::SoftmaxTask task_;
  ops::Lines lines_;
  DataType type_;
  Limits limits_;
  SoftmaxSizing sizing_;
  SoftmaxConstants constants_{};
};

}  // namespace

Choices softmax(const Problem& problem, const Limits& limits) {
  require_type(problem.output.dtype,
               {DataType::f32, DataType::f16, DataType::bf16, DataType::qasymm8, DataType::qasymm8_signed});
  return SoftmaxLaunches(problem, limits).choices();
}

Choices log_softmax(const Problem& problem, const Limits& limits) { return softmax(problem, limits); }

}  // namespace opsweep::opencl
