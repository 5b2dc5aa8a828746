// Launches cl_kernels/roi_align.cl. A first launch finds each region's taps (see roi_taps.cl), and a second sums them.
// Each variant is named after its kernel; whole_regions does both steps in one launch.
#include "ops/roi_align.h"

#include <opsweep/error.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>

#include "core/arithmetic.h"
#include "opencl/divisor.h"
#include "opencl/element_types.h"
#include "opencl/plan.h"
#include "opencl/word.h"

namespace opsweep::opencl {
namespace {

/// `Regions` in roi_taps.cl.
struct RoiRegions {
  std::array<std::uint32_t, 4> y;
  std::array<std::uint32_t, 4> x;
  std::uint32_t first_roi;
  std::uint32_t rois;
  std::uint32_t images;
  std::uint32_t image_size;
  float roi_scale;
  std::uint32_t sampling_ratio;
  std::uint32_t aligned;
};

/// `Pooling` in roi_align.cl.
struct RoiPooling {
  std::uint32_t items;
  std::uint32_t channels;
  std::uint32_t channel_stride;
  std::uint32_t out_channel_stride;
  std::uint32_t out_bin_stride;
  std::uint32_t items_per_bin_log2;
  Divisor bins_across;
  Divisor bins_down;
  Divisor rois;
  float zero;
  float factor;
  float out_offset;
};

class RoiLaunches {
 public:
  explicit RoiLaunches(const Problem& problem) : task_(problem), input_(problem.inputs[0]), output_(problem.output) {}

  [[nodiscard]] bool has_packets() const { return !planar() && task_.channels % packet_width() == 0; }

  /// Whether one work-group can compute a region in a few rounds.
  [[nodiscard]] bool has_small_regions() const { return task_.bins() * task_.channels <= 1024; }

  void plan(Plan& plan, const std::string& kernel) const {
    const Entry find = plan.kernel("roi_align.cl", "find_taps", defines());
    const Entry pool = plan.kernel("roi_align.cl", kernel, defines());
    const std::size_t find_group = plan.group_size(find, 64);
    const bool whole = kernel == "whole_regions";
    const std::size_t pool_group = plan.group_size(pool, whole ? 256 : 128);

    // In NHWC, consecutive work-items take the channels of one bin, up to a cache line of them.
    const std::size_t width = kernel == "pixels" ? packet_width() : planes;
    const std::size_t channel_items = ceil_div(task_.channels, width);
    const std::size_t items_per_bin =
        planar() ? 1 : std::min(std::bit_floor(channel_items), cache_line_bytes / width / size_of(input_.dtype));

    const std::size_t bands = task_.x.bins + task_.y.bins;
    const std::size_t region_taps = bands * std::max(task_.x.most_taps, task_.y.most_taps);
    if (region_taps > INT32_MAX) throw Unsupported("a region has over 2^31 taps, more than the OpenCL kernels take");
    const std::size_t batch = std::clamp<std::size_t>(max_tap_bytes / (tap_bytes * region_taps), 1, task_.rois);
    const Buffer counts = plan.scratch(sizeof(std::uint32_t) * bands * batch);
    const Buffer taps = plan.scratch(tap_bytes * region_taps * batch);
    for (std::size_t first = 0; first < task_.rois; first += batch) {
      const std::size_t rois = std::min(batch, task_.rois - first);
      if (whole) {
        plan.launch(pool, rois, pool_group,
                    {input(0), output(), regions(first, rois), pooling(0, rois, 1), counts, taps, input(1)});
        continue;
      }
      const std::size_t items = rois * task_.bins() * round_up(channel_items, items_per_bin);
      plan.launch(find, ceil_div(rois * bands, find_group), find_group, {input(1), regions(first, rois), counts, taps});
      plan.launch(pool, ceil_div(items, pool_group), pool_group,
                  {input(0), output(), regions(first, rois), pooling(items, rois, items_per_bin), counts, taps});
    }
  }

 private:
  /// The channels of a work-item in the `planes` kernel. On an H200, eight thrashed the cache more than four.
  static constexpr std::size_t planes = 4;
  static constexpr std::size_t cache_line_bytes = 128;
  /// An offset and a weight.
  static constexpr std::size_t tap_bytes = 8;
  /// Every band has room for its worst case of taps. Regions are processed in batches that need no more than this.
  static constexpr std::size_t max_tap_bytes = 64U << 20U;

  [[nodiscard]] bool planar() const { return task_.op.layout == Layout::nchw; }
  /// The channels of a work-item in the `pixels` kernel: a packet, but at most eight, since each takes accumulators.
  [[nodiscard]] std::size_t packet_width() const {
    return std::min<std::size_t>(packet_bytes / size_of(input_.dtype), 8);
  }

  [[nodiscard]] Defines defines() const {
    Defines options = Defines().set("TYPE", input_.dtype).set("PLANES", planes).set("WIDTH", packet_width());
    options.struct_size("Regions", sizeof(RoiRegions)).struct_size("Pooling", sizeof(RoiPooling));
    return options.struct_size("Divisor", sizeof(Divisor));
  }

  [[nodiscard]] RoiRegions regions(std::size_t first, std::size_t rois) const {
    const auto words = [](const ops::RoiAxis& axis) {
      return std::array{word(axis.extent), word(axis.stride), word(axis.bins), word(axis.most_taps)};
    };
    return {words(task_.y),     words(task_.x),
            word(first),        word(rois),
            word(task_.images), word(task_.channels * task_.pixels()),
            task_.roi_scale,    word(std::max(task_.op.sampling_ratio, 0)),
            task_.op.aligned};
  }

  [[nodiscard]] RoiPooling pooling(std::size_t items, std::size_t rois, std::size_t items_per_bin) const {
    return {.items = word(items),
            .channels = word(task_.channels),
            .channel_stride = word(planar() ? task_.pixels() : 1),
            .out_channel_stride = word(planar() ? task_.bins() : 1),
            .out_bin_stride = word(planar() ? 1 : task_.channels),
            .items_per_bin_log2 = word(std::countr_zero(items_per_bin)),
            .bins_across = Divisor(task_.x.bins),
            .bins_down = Divisor(task_.y.bins),
            .rois = Divisor(rois),
            .zero = static_cast<float>(input_.qinfo.offset),
            .factor = task_.factor,
            .out_offset = static_cast<float>(output_.qinfo.offset)};
  }

  ops::RoiTask task_;
  TensorInfo input_;
  TensorInfo output_;
};

}  // namespace

Choices roi_align(const Problem& problem, const Limits& limits) {
  require_type(problem.inputs[0].dtype,
               {DataType::f32, DataType::f16, DataType::bf16, DataType::qasymm8, DataType::qasymm8_signed});
  const RoiLaunches launches(problem);
  Choices choices;
  const auto offer = [&](const char* name) {
    choices.push_back({name, [launches, name](Plan& plan) { launches.plan(plan, name); }});
  };
  if (launches.has_packets()) offer("pixels");
  offer("planes");
  if (launches.has_small_regions()) offer("whole_regions");
  // A small problem's time is mostly launch overhead.
  if (!limits.is_cpu && problem.output.elements() <= 1024 * limits.compute_units) prefer(choices, "whole_regions");
  return choices;
}

}  // namespace opsweep::opencl
