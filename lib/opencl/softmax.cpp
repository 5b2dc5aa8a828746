// Chooses and launches the kernels of softmax and log_softmax. cl_kernels/softmax_forms.cl defines the terms.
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
// The thresholds and work-group sizes are empirical. They were tuned on an H100 and an H200.
#include "ops/softmax.h"

#include <opsweep/error.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <numeric>
#include <set>
#include <string_view>
#include <utility>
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
  float out_per_code;
  float out_per_octave;
  float out_zero;
  std::uint32_t ahead;
};

class SoftmaxLaunches {
 public:
  SoftmaxLaunches(const Problem& problem, const Limits& limits)
      : task_(problem), lines_(task_.lines), type_(problem.output.dtype), limits_(limits) {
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
                  word(lines_.inner),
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
    const bool large_team = is_byte_code(type_) ? team_for(usual_packets()) > 256
                                                : !fits_team(usual_packets()) && !fits_team(deep_packets());
    const bool two_passes = fills_device() && fits_two_passes();
    // Codes are compute-bound, and gain nothing by a single read.
    if (large_team && two_passes && is_byte_code(type_)) return "line_in_two_passes";
    if (large_team && fits_exchange(limits_.nvidia_version)) return "split_lines";
    if (large_team && two_passes) return "line_in_two_passes";
    if (tile_pays()) return "short_lines";
    if (const auto [name, packets] = preferred_team(); fits_team(packets)) return name;

    // The preferred team is larger than the device's work-groups.
    if (fits_team(usual_packets())) return "line_per_group";
    return fits_team(deep_packets()) ? "line_per_group_deep" : any_length;
  }

  /// Whether a team that loads its own packets would waste many lanes, in partial packets or in idle members. Codes
  /// are compute-bound, so they cannot afford that. Floats can, but for the shortest lines.
  [[nodiscard]] bool tile_pays() const {
    const std::size_t packets = packets_per_line();
    const bool idle_members = (is_byte_code(type_) || packets <= 16) && 8 * packets < 7 * std::bit_ceil(packets);
    // A small problem's time is the latency of one work-item, which a long line in a tile adds to.
    if (is_small()) return lines_.length <= 64 && fits_tile() && !has_whole_packets();
    return lines_.length <= 1024 && fits_tile() && (!has_whole_packets() || idle_members);
  }

  /// The best form of line_per_group, and its packets for each member.
  [[nodiscard]] std::pair<std::string_view, std::size_t> preferred_team() const {
    const bool codes = is_byte_code(type_);
    // Fewer packets make a larger team, whose loads use whole memory sectors of a short line.
    if (is_small() || (!codes && packets_per_line() <= 16)) return {"line_per_group_shallow", shallow_packets()};
    // A line's partial packets and its fixed-point reciprocal cost the same however many packets a member holds.
    const bool costly_lines = !has_whole_packets() || task_.form == ops::SoftmaxForm::fixed_point;
    const bool deep = codes ? costly_lines && lines_.length > 512 : team_for(usual_packets()) > 512;
    if (deep && fills_device()) return {"line_per_group_deep", deep_packets()};
    return {"line_per_group", usual_packets()};
  }

  /// The most logits that a work-item of `strided` or short_lines holds in registers.
  static constexpr std::size_t max_held = 32;
  /// Each round of line_in_two_passes rescales a work-item's total. More would exceed the error bound of a sum.
  static constexpr std::size_t max_rounds = 32;
  /// The largest work-group that line_in_two_passes asks for.
  static constexpr std::size_t two_pass_group = 512;
  /// The largest that exchange_segments asks for. A compute unit has room for three such.
  static constexpr std::size_t exchange_group = 256;
  static constexpr std::size_t bank_bytes = 4;
  /// A peak and a total.
  static constexpr std::size_t summary_bytes = 2 * sizeof(float);

  [[nodiscard]] bool has_whole_packets() const { return lines_.length % packet_width() == 0; }
  [[nodiscard]] std::size_t packet_width() const { return lines_.inner == 1 ? packet_bytes / size_of(type_) : 1; }
  /// The packets that each member of a team holds. Every lane becomes a float in a register, so codes get fewer.
  [[nodiscard]] std::size_t usual_packets() const { return is_byte_code(type_) ? 2 : 4; }
  [[nodiscard]] std::size_t deep_packets() const { return 2 * usual_packets(); }
  [[nodiscard]] std::size_t shallow_packets() const {
    return is_small() || packets_per_line() <= 2 ? 1 : usual_packets() / 2;
  }
  [[nodiscard]] bool is_long() const { return lines_.length > 256; }
  /// Whether a work-group for each line keeps every compute unit busy.
  [[nodiscard]] bool fills_device() const { return lines_.count() >= 2 * limits_.compute_units; }
  /// Whether the device can run a work-item for every packet at once.
  [[nodiscard]] bool is_small() const { return lines_.count() * packets_per_line() <= 512 * limits_.compute_units; }
  [[nodiscard]] std::size_t strided_team() const { return ceil_div(lines_.length, max_held); }
  /// A work-group must have room for at least eight teams side by side, so that their loads coalesce.
  [[nodiscard]] bool fits_strided() const {
    return lines_.inner > 1 && strided_team() <= std::min<std::size_t>(limits_.group_size, 256) / 8;
  }
  /// The logits that each member of a team has room for. HELD_STEP in softmax_forms.cl has the same steps.
  [[nodiscard]] std::size_t held_by(std::size_t team) const {
    const std::size_t most = ceil_div(lines_.length, team);
    return round_up(most, most <= 8 ? 2 : 4);
  }

  /// The team of short_lines. It is doubled where a warp's lines would start in the same banks of local memory.
  [[nodiscard]] std::size_t tile_team() const {
    const std::size_t least = std::bit_ceil(ceil_div(lines_.length, max_held));
    const bool conflicts = std::gcd(lines_.length * size_of(type_), warp_size * bank_bytes) > least * bank_bytes;
    return conflicts && has_whole_packets() ? 2 * least : least;
  }
  /// How many lines apart a warp's teams are, so that the fewest of their elements share a bank of local memory.
  [[nodiscard]] std::size_t line_spacing(std::size_t team, std::size_t group) const {
    const auto conflicts = [&](std::size_t spacing) {
      std::array<std::set<std::size_t>, warp_size> banks;
      for (std::size_t lane = 0; lane < warp_size; ++lane) {
        const std::size_t at = (lane / team * spacing * lines_.length + lane % team) * size_of(type_) / bank_bytes;
        banks.at(at % warp_size).insert(at);
      }
      return std::ranges::max(banks, {}, &std::set<std::size_t>::size).size();
    };
    std::size_t best = 1;
    for (std::size_t spacing = 2; spacing * warp_size <= group; spacing *= 2) {
      if (conflicts(spacing) < conflicts(best)) best = spacing;
    }
    return best;
  }
  /// Whether short_lines applies. It has no use beyond a warp for each line.
  [[nodiscard]] bool fits_tile() const {
    return lines_.inner == 1 && tile_team() <= std::min(warp_size, limits_.group_size);
  }

  /// The packets that a work-item of exchange_segments holds.
  [[nodiscard]] std::size_t exchange_packets() const { return is_small() ? 2 : 8; }
  /// All the work-groups of a line must run at once, and each needs a work-item for every one of them.
  [[nodiscard]] bool exchanges_in(std::size_t group) const {
    return ceil_div(packets_per_line(), exchange_packets() * group) <= std::min(group, limits_.compute_units);
  }
  [[nodiscard]] bool fits_exchange(int nvidia_version) const {
    return nvidia_version >= 70 && lines_.inner == 1 && task_.form != ops::SoftmaxForm::fixed_point &&
           exchanges_in(exchange_group);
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

  Entry packet_kernel(Plan& plan, std::string_view file, std::string_view name, std::size_t packets,
                      std::size_t least_group = 1) const {
    Defines options = defines().set("PACKETS", packets).set("WIDTH", packet_width());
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
    const std::size_t team = tile_team();
    const std::size_t held_bytes = held_by(team) * size_of(type_);
    // A team takes several lines in turn, so that its members have enough bytes in flight.
    const std::size_t turns = is_small() ? 1 : std::max<std::size_t>(64 / held_bytes, 1);
    // The tile of a large team may start within a packet, which takes one more.
    const std::size_t batch = ceil_div(turns * held_bytes + (team > 8 ? 1 : 0), packet_bytes);
    const Entry entry = plan.kernel("softmax.cl", "short_lines",
                                    defines().set("HELD", held_by(team)).set("TEAM", team).set("TILE_BATCH", batch));
    const std::size_t group = std::max(team, plan.group_size(entry, limits_.local_bytes < 32768 ? 64 : 128));
    const std::size_t tile_lines = turns * group / team;
    const Local tile{round_up(tile_lines * lines_.length * size_of(type_), packet_bytes) + packet_bytes};
    plan.launch(entry, ceil_div(lines_.count(), tile_lines), group,
                {input(0), output(), constants_, exp_table(plan), tile_lines, line_spacing(team, group), tile,
                 Local{sizeof(float) * group}});
  }

  void line_per_group(Plan& plan, std::size_t most_packets) const {
    const std::size_t team = team_for(most_packets);
    const Entry entry =
        packet_kernel(plan, "softmax_packets.cl", "line_per_group", ceil_div(packets_per_line(), team), team);
    const std::size_t group = std::max(team, plan.group_size(entry, most_packets <= usual_packets() ? 128 : 64));
    plan.launch(entry, ceil_div(lines_.count(), group / team), group,
                {input(0), output(), team > warp_size ? constants_with_prefetch() : constants_, exp_table(plan),
                 std::countr_zero(team), Local{sizeof(float) * group}});
  }

  void line_in_two_passes(Plan& plan) const {
    const Entry entry = packet_kernel(plan, "softmax_packets.cl", "line_in_two_passes", usual_packets());
    const std::size_t preferred = std::clamp<std::size_t>(team_for(4 * usual_packets()), 64, two_pass_group);
    const std::size_t least = team_for(max_rounds * usual_packets());
    const std::size_t group = std::max(least, plan.group_size(entry, preferred));
    plan.launch(entry, lines_.count(), group,
                {input(0), output(), constants_, exp_table(plan), Local{sizeof(float) * group}});
  }

  void split_lines(Plan& plan) const {
    if (fits_exchange(plan.nvidia_version())) {
      exchange_segments(plan);
    } else {
      segments_in_two_passes(plan);
    }
  }

  void exchange_segments(Plan& plan) const {
    const std::size_t packets = is_byte_code(type_) ? 1 : 2;
    Defines options = defines().set("PACKETS", packets).set("WIDTH", packet_width());
    options.set("SHARES", exchange_packets() / packets).limit_nvidia_registers(80);
    const Entry entry = plan.kernel("softmax_exchange.cl", "exchange_segments", options);
    std::size_t group = plan.group_size(entry, 128);
    while (!exchanges_in(group)) group *= 2;
    const std::size_t segments = ceil_div(packets_per_line(), exchange_packets() * group);
    const std::size_t groups = lines_.count() * segments;
    plan.launch(entry, groups, group,
                {input(0), output(), constants_with_prefetch(), segments,
                 plan.table(std::vector<std::uint64_t>(groups)), Local{sizeof(float) * group}});
  }

  void segments_in_two_passes(Plan& plan) const {
    const std::size_t packets = lines_.inner == 1 ? usual_packets() : 16;
    const Entry summarize = packet_kernel(plan, "softmax_segments.cl", "summarize_segments", packets);
    const Entry merge = packet_kernel(plan, "softmax_segments.cl", "merge_segments", packets);
    const Entry write = packet_kernel(plan, "softmax_segments.cl", "write_segments", packets);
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
    const std::size_t team = strided_team();
    const std::size_t held = held_by(team);
    const bool few_lines = lines_.count() < 2048 * limits_.compute_units;
    // A work-item takes a packet of adjacent lines: a word of each row, or more if it has few rows.
    const std::size_t row_bytes = few_lines ? 4 : std::clamp<std::size_t>(std::bit_floor(128 / held), 4, packet_bytes);
    const std::size_t width = std::gcd(lines_.inner, row_bytes / size_of(type_));
    Defines options = defines().set("WIDTH", width).set("HELD", held);
    std::size_t preferred = team == 1 && (few_lines || held > 16) ? 64 : 256;
    // A large team leaves a group only a short run of each row. With one float of each, there are registers for more.
    if (team > 4 && type_ == DataType::f32 && limits_.nvidia_version > 0 && !is_small()) {
      preferred = team > 16 ? 1024 : 512;
      options.limit_nvidia_registers(64);
    }
    const Entry entry = plan.kernel("softmax_strided.cl", "strided", options);
    const std::size_t most = plan.group_size(entry, preferred);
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
  require_type(problem.output.dtype,
               {DataType::f32, DataType::f16, DataType::bf16, DataType::qasymm8, DataType::qasymm8_signed});
  return SoftmaxLaunches(problem, limits).choices();
}

Choices log_softmax(const Problem& problem, const Limits& limits) { return softmax(problem, limits); }

}  // namespace opsweep::opencl
