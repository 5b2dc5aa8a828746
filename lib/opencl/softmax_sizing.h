// Which of softmax.cpp's variants fit a problem, which is the fastest, and how large their teams are.
// The thresholds are empirical. They were tuned on an H100 and an H200.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <numeric>
#include <set>
#include <string_view>
#include <utility>

#include "core/arithmetic.h"
#include "opencl/element_types.h"
#include "opencl/plan.h"
#include "ops/softmax.h"

namespace opsweep::opencl {

class SoftmaxSizing {
 public:
  SoftmaxSizing(const ops::SoftmaxTask& task, DataType type, const Limits& limits)
      : lines_(task.lines), form_(task.form), type_(type), limits_(limits) {}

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
    // Codes are compute-bound, and gain nothing by a single read while the second one finds its line in the cache.
    if (large_team && two_passes && is_byte_code(type_) && lines_.length <= 110'000) return "line_in_two_passes";
    if (large_team && fits_exchange(limits_.nvidia_version)) return "split_lines";
    if (large_team && two_passes) return "line_in_two_passes";
    if (tile_pays()) return "short_lines";
    if (const auto [name, packets] = preferred_team(); fits_team(packets)) return name;

    // The preferred team is larger than the device's work-groups.
    if (fits_team(usual_packets())) return "line_per_group";
    return fits_team(deep_packets()) ? "line_per_group_deep" : any_length;
  }

  /// Each round of line_in_two_passes rescales a work-item's total. More would exceed the error bound of a sum.
  static constexpr std::size_t max_rounds = 32;
  /// The largest work-group that line_in_two_passes asks for.
  static constexpr std::size_t two_pass_group = 512;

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
    return nvidia_version >= 70 && lines_.inner == 1 && form_ != ops::SoftmaxForm::fixed_point &&
           exchanges_in(exchange_group);
  }

  /// The running total is rescaled whenever the peak rises, which fixed point cannot do exactly.
  [[nodiscard]] bool fits_two_passes() const {
    return lines_.inner == 1 && is_long() && form_ != ops::SoftmaxForm::fixed_point &&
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

 private:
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
    const bool costly_lines = !has_whole_packets() || form_ == ops::SoftmaxForm::fixed_point;
    const bool deep = codes ? costly_lines && lines_.length > 512 : team_for(usual_packets()) > 512;
    if (deep && fills_device()) return {"line_per_group_deep", deep_packets()};
    return {"line_per_group", usual_packets()};
  }

  /// The most logits that a work-item of `strided` or short_lines holds in registers.
  static constexpr std::size_t max_held = 32;
  /// The largest that exchange_segments asks for. A compute unit has room for three such.
  static constexpr std::size_t exchange_group = 256;
  static constexpr std::size_t bank_bytes = 4;

  ops::Lines lines_;
  ops::SoftmaxForm form_;
  DataType type_;
  Limits limits_;
};

}  // namespace opsweep::opencl
