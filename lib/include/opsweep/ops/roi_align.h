#pragma once

#include <opsweep/operation.h>

namespace opsweep {

enum class Layout { nchw, nhwc };

constexpr std::array<std::string_view, 2> choice_names(Layout /*tag*/) { return {"nchw", "nhwc"}; }

/// Resamples regions of `input` to a fixed size. `rois` is [R, 5]: batch index, x1, y1, x2, y2. `pooled` is required.
struct RoiAlign {
  static constexpr std::string_view op_name = "roi_align";

  Layout layout = Layout::nchw;
  std::optional<std::array<int, 2>> pooled{};
  float spatial_scale = 1;
  int sampling_ratio = 0;
  bool aligned = false;
  std::optional<Quantization> out_qinfo{};

  void describe(auto& table) {
    table("layout", layout, "The order of the dimensions, in the input and the output");
    table("pooled", pooled, "HEIGHT:WIDTH, the bins of a region");
    table("spatial_scale", spatial_scale, "From the regions' units to pixels of the input");
    table("sampling_ratio", sampling_ratio, "Samples along each side of a bin; 0 takes about one for each pixel");
    table("aligned", aligned, "Regions move back by half a pixel, and may be smaller than one");
    table("out_qinfo", out_qinfo, "SCALE:OFFSET of a quantized output; the input's by default");
  }
};

}  // namespace opsweep
