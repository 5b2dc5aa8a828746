#include "ops/reduce.h"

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

/// `Task` in reduce_forms.cl.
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

/// `Split` in reduce_groups.cl.
struct ReduceSplit {
  uint32_t parts;
  uint32_t segments;
  uint32_t segment_length;
  uint32_t matrices;
  uint32_t side_by_side_log2;
};

/// `PARTS` in reduce_groups.cl.
enum class PartMerging : size_t { unsplit, next_launch, last_group };

class ReduceLaunches {
 public:
  ReduceLaunches(const Problem& problem, const Limits& limits)
      : task_(problem), type_(problem.inputs[0].dtype), outputs_(problem.output.elements()), limits_(limits) {
    const float sign = task_.negated ? -1 : 1;
    shared_ = {words_of(task_.kept),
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
    choices.push_back({direction + "_lines", [*this](Plan& plan) { cooperate(plan, false); }});
    if (terms() > 256) choices.push_back({direction + "_split", [*this](Plan& plan) { cooperate(plan, true); }});
    choices.push_back({direction + "_narrow", [narrow](Plan& plan) { narrow.cooperate(plan, false); }});
    choices.push_back({"output_per_item", [*this](Plan& plan) { output_per_item(plan); }});

    if (limits_.is_cpu) {
      prefer(choices, "output_per_item");
    } else if (narrow.is_small() && !has_plain_packets()) {
      prefer(choices, direction + "_narrow");
    } else if (splitting_pays()) {
      prefer(choices, direction + "_split");
    } else if (task_.length() % packet_width() == 0) {
      prefer(choices, direction + "_lines");  // Whole packets need no staging.
    }
    return choices;
  }

 private:
  [[nodiscard]] size_t largest_group() const { return narrow_ ? 1024 : 256; }
  [[nodiscard]] size_t terms() const { return task_.length() * task_.reduced.count(); }
  [[nodiscard]] bool has_short_lines() const { return task_.along && shared_.matrices == 1 && task_.length() <= 64; }

  /// Each line is a warp's worth of whole packets.
  [[nodiscard]] bool has_plain_packets() const {
    return task_.along && shared_.matrices == 1 && task_.length() % packet_width() == 0 && loads() >= 32;
  }

  /// The device holds an item for every few elements, so the time is that of one item's work.
  [[nodiscard]] bool is_small() const {
    return outputs_ * terms() <= 2 * enough_items() && rounds_in(team_in(largest_group())) <= 2;
  }

  [[nodiscard]] size_t packet_width() const {
    if (narrow_) return 1;
    const size_t widest = 16 / size_of(type_);
    if (task_.along) return widest;
    // Each of these lines takes registers of its own.
    const size_t width = std::min<size_t>(widest, 8);
    return task_.columns % width == 0 ? width : 1;
  }

  /// The teams that the outputs need.
  [[nodiscard]] size_t jobs() const { return task_.along ? outputs_ : outputs_ / packet_width(); }
  /// The loads that one line takes, and that an item has in flight.
  [[nodiscard]] size_t loads() const { return task_.along ? ceil_div(task_.length(), packet_width()) : task_.length(); }
  [[nodiscard]] size_t loads_in_flight() const { return task_.along ? 4 : 8; }
  /// Several times the items that the device holds, so that the last round counts for little.
  [[nodiscard]] size_t enough_items() const { return 4096 * limits_.compute_units; }

  /// The items that share a line: as few as fill the device, but a warp's worth of neighbours where they exist.
  [[nodiscard]] size_t team_in(size_t group) const {
    const size_t useful = std::bit_ceil(ceil_div(loads(), loads_in_flight()));
    const size_t needed = std::bit_ceil(ceil_div(enough_items(), jobs()));
    if (task_.along) return std::min({useful, std::max<size_t>(needed, 32), group});
    const size_t neighbours =
        std::min({std::bit_ceil(task_.columns / packet_width()), size_t{narrow_ && useful > 32 ? 8U : 32U}, group});
    return std::min({useful, std::max(needed, 32 / neighbours), group / neighbours});
  }

  /// A small group frees its place as soon as its own lines end.
  [[nodiscard]] size_t preferred_group(bool split) const {
    const size_t team = team_in(largest_group());
    if (narrow_) return std::clamp<size_t>(task_.along ? team : 32 * team, 256, largest_group());
    if (task_.along) return std::max<size_t>(team, 64);
    // Larger groups leave fewer parts to merge.
    if (split) return size_of(type_) == 1 ? 512 : 256;
    return team == 1 ? 128 : largest_group();
  }

  [[nodiscard]] size_t rounds_in(size_t team) const {
    return ceil_div(loads(), team * loads_in_flight()) * task_.reduced.count();
  }

  /// A second launch costs about as much as a few rounds of loads.
  [[nodiscard]] bool splitting_pays() const {
    const size_t team = team_in(largest_group());
    return jobs() * team < enough_items() && rounds_in(team) > 6;
  }

  [[nodiscard]] ReduceSplit split_for(size_t team, bool split) const {
    const size_t matrices = task_.reduced.count();
    if (!split) return {1, 1, word(task_.length()), word(matrices)};
    const size_t wanted = std::max<size_t>(std::min(ceil_div(enough_items(), jobs() * team), rounds_in(team)), 2);
    const size_t stack = ceil_div(matrices, wanted);
    const size_t round = team * loads_in_flight() * (task_.along ? packet_width() : 1);
    const size_t segment = round_up(ceil_div(task_.length(), ceil_div(wanted, matrices)), round);
    const size_t segments = ceil_div(task_.length(), segment);
    return {word(segments * ceil_div(matrices, stack)), word(segments), word(segment), word(stack)};
  }

  [[nodiscard]] Defines defines() const {
    return Defines().set("TYPE", type_).set("FORM", static_cast<size_t>(task_.form));
  }

  Entry group_kernel(Plan& plan, std::string_view name, PartMerging merging) const {
    Defines options = defines().set("WIDTH", packet_width()).set("PARTS", static_cast<size_t>(merging));
    options.set("ONE_MATRIX", task_.kept.count() * task_.reduced.count() == 1 ? 1 : 0);
    if (limits_.nvidia_version > 0) options.limit_nvidia_registers(narrow_ ? 64 : 128);  // For the largest groups.
    return plan.kernel("reduce_groups.cl", name, options);
  }

  void output_per_item(Plan& plan) const {
    const Entry entry = plan.kernel("reduce.cl", "output_per_item", defines());
    const size_t group = plan.group_size(entry, 64);
    plan.launch(entry, ceil_div(outputs_, group), group,
                {input(0), output(), shared_, task_.along ? task_.columns : 1, task_.along ? 1 : task_.columns});
  }

  void short_lines(Plan& plan) const {
    const Entry entry = group_kernel(plan, "short_lines", PartMerging::unsplit);
    const size_t line_bytes = task_.length() * size_of(type_);
    const size_t group = plan.group_size(entry, std::min(std::bit_floor(12288 / line_bytes), largest_group()));
    plan.launch(entry, ceil_div(outputs_, group), group,
                {input(0), output(), shared_, Local{round_up(group * line_bytes, 16)}});
  }

  void cooperate(Plan& plan, bool split) const {
    using enum PartMerging;
    const bool last_can_merge = plan.nvidia_version() >= 70 && outputs_ <= 64;
    const PartMerging merging = !split ? unsplit : last_can_merge ? last_group : next_launch;
    const Entry entry = group_kernel(plan, task_.along ? "along_lines" : "across_lines", merging);
    const size_t least_group = merging == last_group ? std::bit_ceil(outputs_) : 1;
    const size_t group = std::max(plan.group_size(entry, preferred_group(split)), least_group);
    const size_t team = team_in(group);
    ReduceSplit cut = split_for(team, split);
    cut.side_by_side_log2 = word(std::countr_zero(group / team));
    const Buffer parts = split ? plan.scratch(8 * outputs_ * cut.parts) : Buffer{};
    const Buffer arrivals = merging == last_group ? plan.table(std::array{uint32_t{0}}) : Buffer{};
    const size_t groups =
        task_.along ? ceil_div(jobs() * cut.parts, group / team) : ceil_div(jobs(), group / team) * cut.parts;
    plan.launch(entry, groups, group, {input(0), output(), shared_, cut, parts, arrivals, Local{8 * group}});
    if (merging == next_launch) merge_parts(plan, cut, parts);
  }

  void merge_parts(Plan& plan, ReduceSplit cut, Buffer parts) const {
    const Entry entry = group_kernel(plan, "merge_parts", PartMerging::next_launch);
    const size_t group = plan.group_size(entry, largest_group());
    // Eight neighbours read whole sectors.
    const size_t neighbours = std::min({std::bit_ceil(outputs_), size_t{8}, group});
    const size_t side_by_side = group / std::min(std::bit_ceil(ceil_div(cut.parts, 8)), group / neighbours);
    cut.side_by_side_log2 = word(std::countr_zero(side_by_side));
    plan.launch(entry, ceil_div(outputs_, side_by_side), group, {output(), shared_, cut, parts, Local{8 * group}});
  }

  ops::ReduceTask task_;
  DataType type_;
  size_t outputs_;
  Limits limits_;
  ReduceConstants shared_{};
  bool narrow_ = false;  ///< A packet is one element.
};

}  // namespace

Choices reduce(const Problem& problem, const Limits& limits) { return ReduceLaunches(problem, limits).choices(); }

}  // namespace opsweep::opencl
