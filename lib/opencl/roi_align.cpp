#include "ops/roi_align.h"

#include "opencl/divisor.h"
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
  std::uint32_t neighbours_log2;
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

  [[nodiscard]] bool has_small_regions() const { return task_.bins() * task_.channels <= 1024; }

  void plan(Plan& plan, const std::string& kernel) const {
    const Defines defines = Defines().set("TYPE", input_.dtype).set("PLANES", planes).set("WIDTH", packet_width());
    const Entry find = plan.kernel("roi_align.cl", "find_taps", defines);
    const Entry pool = plan.kernel("roi_align.cl", kernel, defines);
    const std::size_t find_group = plan.group_size(find, 64);
    const bool whole = kernel == "whole_regions";
    const std::size_t pool_group = plan.group_size(pool, whole ? 256 : 128);

    // In NHWC, neighbouring items cover a cache line of a pixel.
    const std::size_t width = kernel == "pixels" ? packet_width() : planes;
    const std::size_t slices = ceil_div(task_.channels, width);
    const std::size_t neighbours = planar() ? 1 : std::min(std::bit_floor(slices), 128 / width / size_of(input_.dtype));

    const std::size_t sides = task_.x.bins + task_.y.bins;
    const std::size_t tap_bytes = 8 * sides * std::max(task_.x.most_taps, task_.y.most_taps);
    if (tap_bytes / 8 > INT32_MAX) throw Unsupported("a region has over 2^31 taps, more than the OpenCL kernels take");
    const std::size_t batch = std::clamp<std::size_t>(most_tap_bytes / tap_bytes, 1, task_.rois);
    const Buffer counts = plan.scratch(4 * sides * batch);
    const Buffer taps = plan.scratch(tap_bytes * batch);
    for (std::size_t first = 0; first < task_.rois; first += batch) {
      const std::size_t rois = std::min(batch, task_.rois - first);
      if (whole) {
        plan.launch(pool, rois, pool_group,
                    {input(0), output(), regions(first, rois), pooling(0, rois, 1), counts, taps, input(1)});
        continue;
      }
      const std::size_t items = rois * task_.bins() * round_up(slices, neighbours);
      plan.launch(find, ceil_div(rois * sides, find_group), find_group, {input(1), regions(first, rois), counts, taps});
      plan.launch(pool, ceil_div(items, pool_group), pool_group,
                  {input(0), output(), regions(first, rois), pooling(items, rois, neighbours), counts, taps});
    }
  }

 private:
  static constexpr std::size_t planes = 4;
  /// Every bin has room for the most taps that it could have, so many regions take several rounds.
  static constexpr std::size_t most_tap_bytes = 64U << 20U;

  [[nodiscard]] bool planar() const { return task_.op.layout == Layout::nchw; }
  [[nodiscard]] std::size_t packet_width() const { return input_.dtype == DataType::f32 ? 4 : 8; }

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

  [[nodiscard]] RoiPooling pooling(std::size_t items, std::size_t rois, std::size_t neighbours) const {
    return {.items = word(items),
            .channels = word(task_.channels),
            .channel_stride = word(planar() ? task_.pixels() : 1),
            .out_channel_stride = word(planar() ? task_.bins() : 1),
            .out_bin_stride = word(planar() ? 1 : task_.channels),
            .neighbours_log2 = word(std::countr_zero(neighbours)),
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
  const RoiLaunches launches(problem);
  Choices choices;
  const auto offer = [&](const char* name) {
    choices.push_back({name, [launches, name](Plan& plan) { launches.plan(plan, name); }});
  };
  if (launches.has_packets()) offer("pixels");
  offer("planes");
  if (launches.has_small_regions()) offer("whole_regions");
  if (!limits.is_cpu && problem.output.elements() <= 1024 * limits.compute_units) prefer(choices, "whole_regions");
  return choices;
}

}  // namespace opsweep::opencl
