#include <cmath>

#include "faults/scene.h"

namespace opsweep::plugins {
namespace {

/// Calls `change(roi)` with batch index, x1, y1, x2, y2 of each ROI, and computes again.
void change_rois(Scene& s, const std::function<void(std::span<double>)>& change) {
  s.input("rois").for_rows(change);
  s.recompute();
}

/// Turns the padding of an NHWC case into elements that hold `value`.
void pad_explicitly(Scene& s, double value) {
  const auto padding = s.get<Shape>("padding");
  const Operand image = s.inputs[0];
  const Shape& shape = image.info.shape;
  Operand& padded = s.inputs[0];
  const std::int64_t height = padded.info.shape[1] += padding[0] + padding[1];
  const std::int64_t width = padded.info.shape[2] += padding[2] + padding[3];
  padded.values.assign(padded.info.elements(), value);
  for (std::int64_t row = 0; row < shape[0] * shape[1]; ++row) {
    const std::int64_t start =
        ((row / shape[1] * height + row % shape[1] + padding[0]) * width + padding[2]) * shape[3];
    std::copy_n(image.values.begin() + row * shape[2] * shape[3], shape[2] * shape[3], padded.values.begin() + start);
  }
  s.set("padding", Shape(4, 0));
  s.recompute();
}

void swap_top_and_bottom_padding(Scene& s) {
  auto padding = s.get<Shape>("padding");
  std::swap(padding[0], padding[1]);
  s.set("padding", padding);
  s.recompute();
}

}  // namespace

std::vector<Fault> detection_faults() {
  return {
      {"bbox_transform", "geometry.clip_ignored",
       [](Scene& s) {
         s.set("clip", 80.0F);
         s.recompute();
       }},
      {"bbox_transform", "axis.width_and_height_swapped",
       [](Scene& s) {
         const Params given = s.operation.params;
         s.set("img_width", *given.find("img_height"));
         s.set("img_height", *given.find("img_width"));
         s.recompute();
       }},
      {"bbox_transform", "step.y_not_corrected",
       [](Scene& s) {
         s.set("correct_coords", false);
         s.recompute([](std::size_t i) { return i % 4 == 3; });
       }},
      {"bbox_transform", "rounding.codes_truncated",
       [](Scene& s) {
         s.only_for_codes();
         s.spoil(s.rounded_down());
       }},
      {"bbox_transform", "step.clamp_drops_nan",
       [](Scene& s) { s.spoil([](std::size_t /*i*/, double right) { return std::isnan(right) ? 0 : right; }); }},
      {"bbox_transform", "tail.weights_of_x_for_y",
       [](Scene& s) {
         auto weights = s.get<std::vector<float>>("weights");
         weights[3] = weights[2];
         s.set("weights", weights);
         s.recompute(s.tail());
       }},
      {"roi_align", "geometry.sample_on_the_far_edge_left_out",
       [](Scene& s) {
         // Too little for any bound to notice, but for a sample that lies exactly on the edge.
         s.only_for(DataType::f32);
         change_rois(s, [](std::span<double> roi) { roi[3] += std::abs(roi[3]) * 2e-7; });
       }},
      {"roi_align", "step.always_two_samples",
       [](Scene& s) {
         Scene::only_if(s.get<std::int64_t>("sampling_ratio") == 0 && s.get<bool>("aligned"));
         s.set("sampling_ratio", std::int64_t{2});
         s.recompute();
       }},
      {"roi_align", "rounding.codes_truncated_in_the_last_channels",
       [](Scene& s) {
         s.only_for_codes();
         Scene::only_if(s.problem.text("layout") == "nhwc");
         s.spoil(s.rounded_down(), s.row_tails());
       }},
      {"roi_align", "axis.batch_index_ignored",
       [](Scene& s) { change_rois(s, [](std::span<double> roi) { roi[0] = roi[0] == 1 ? 0 : roi[0]; }); }},
      {"roi_align", "geometry.inverted_roi_put_right",
       [](Scene& s) {
         change_rois(s, [](std::span<double> roi) {
           if (roi[3] < roi[1]) std::swap(roi[1], roi[3]);
         });
       }},
      {"roi_align", "geometry.nan_taken_for_0",
       [](Scene& s) {
         change_rois(
             s, [](std::span<double> roi) { std::ranges::replace_if(roi, [](double x) { return std::isnan(x); }, 0); });
       }},
      {"roi_align", "geometry.roi_cut_at_the_right_edge",
       [](Scene& s) {
         const auto width = static_cast<double>(s.inputs[0].info.shape[s.problem.text("layout") == "nchw" ? 3 : 2]);
         const double edge = (width + 1) / s.get<float>("spatial_scale") / s.input("rois").info.qinfo.scale;
         change_rois(s, [&](std::span<double> roi) {
           roi[3] = roi[1] < edge && std::isfinite(roi[3]) ? std::min(roi[3], edge) : roi[3];
         });
       }},
      {"roi_align", "offset.inputs_used_for_the_output",
       [](Scene& s) {
         s.only_for_codes();
         s.set("out_qinfo", Quantization{s.right.info.qinfo.scale, s.inputs[0].info.qinfo.offset});
         s.recompute();
       }},
  };
}

std::vector<Fault> window_faults() {
  return {
      {"conv2d", "offset.padded_with_code_0",
       [](Scene& s) {
         s.only_for_codes();
         pad_explicitly(s, 0);
       }},
      {"conv2d", "geometry.padding_on_the_wrong_side", swap_top_and_bottom_padding},
      {"conv2d", "offset.last_channels_scale_from_the_first",
       [](Scene& s) {
         Values& scales = s.input("weight_scales").values;
         scales.back() = scales.front();
         s.recompute();
       }},
      {"conv2d", "step.depthwise_bias_lost_in_the_tail",
       [](Scene& s) {
         Scene::only_if(s.get<std::int64_t>("groups") > 1);
         std::ranges::fill(s.input("bias").values, 0);
         s.recompute(s.row_tails());
       }},
      {"pool2d", "spare_lanes.padding_counted",
       [](Scene& s) {
         s.only_for("average");
         pad_explicitly(s, s.inputs[0].info.qinfo.offset);
       }},
      {"pool2d", "start.padding_is_0_in_a_maximum",
       [](Scene& s) {
         s.only_for("max");
         pad_explicitly(s, 0);
       }},
      {"pool2d", "geometry.padding_on_the_wrong_side", swap_top_and_bottom_padding},
  };
}

}  // namespace opsweep::plugins
