// Faults that show only where two parameters meet, a dimension is long, sizes are equal or a sum has one sign.
// Cases picked one by one miss them; the datasets' pairs and long, equal and one-signed cases must not.
#include <opsweep/element.h>

#include <cmath>

#include "faults/scene.h"

namespace opsweep::plugins {
namespace {

/// As a launch does whose grid has 16 bits for this axis of the output.
void unwrite_past_16_bits(Scene& s, std::size_t axis) {
  const Shape& shape = s.right.info.shape;
  const auto length = static_cast<std::size_t>(shape[axis]);
  Scene::only_if(length > 65535);
  const std::size_t inner = TensorInfo{{shape.begin() + static_cast<std::ptrdiff_t>(axis) + 1, shape.end()}}.elements();
  s.unwrite([&](std::size_t i) { return i / inner % length >= 65535; });
}

/// From 2048 on, an f16 has no room for another 1. Only a long window over a whole image, with a finite sum, is spoilt.
void stall_an_average(Scene& s) {
  s.only_for("average");
  s.only_for(DataType::f16);
  const Values& image = s.inputs[0].values;
  const std::size_t channels = s.right.row_length();
  const auto window = s.get<Shape>("window");
  const auto taps = static_cast<std::size_t>(window[0] * window[1]);
  Scene::only_if(taps > 2048 && s.right.values.size() == channels && image.size() == taps * channels);
  s.spoil([&](std::size_t channel, double right) {
    double sum = 0;
    for (std::size_t i = channel; i < image.size(); i += channels) sum = rounded_to(DataType::f16, sum + image[i]);
    return std::isfinite(sum) ? sum / static_cast<double>(taps) : right;
  });
}

}  // namespace

std::vector<Fault> coverage_faults() {
  return {
      {"conv2d", "pair.depthwise_dilation_ignored_with_padding",
       [](Scene& s) {
         const Shape& weights = s.input("weights").info.shape;
         Scene::only_if(weights == Shape{s.get<std::int64_t>("groups"), 3, 3, 1} &&
                        s.get<Shape>("dilation") == Shape(2, 2) && s.get<Shape>("padding") == Shape(4, 2));
         s.set("dilation", Shape(2, 1));
         s.set("padding", Shape(4, 1));
         s.recompute();
       }},
      {"pool2d", "pair.clamp_lost_with_a_stride",
       [](Scene& s) {
         Scene::only_if(s.get<Shape>("stride") != Shape(2, 1));
         s.operation.params.erase("clamp");
         s.recompute();
       }},
      {"conv2d", "long.channels_past_16_bits", [](Scene& s) { unwrite_past_16_bits(s, 3); }},
      {"roi_align", "long.regions_past_16_bits", [](Scene& s) { unwrite_past_16_bits(s, 0); }},
      {"conv2d", "long.taps_past_the_eighth_lost",
       [](Scene& s) {
         Operand& weights = s.input("weights");
         const auto width = static_cast<std::size_t>(weights.info.shape[2]);
         Scene::only_if(width > 8);
         for (std::size_t i = 0; i < weights.values.size(); ++i) {
           if (i / weights.row_length() % width >= 8) weights.values[i] = weights.info.qinfo.offset;
         }
         s.recompute();
       }},
      {"binary", "equal.column_taken_for_a_row",
       [](Scene& s) {
         Shape& other = s.input("other").info.shape;
         Scene::only_if(other == Shape{s.right.info.shape.empty() ? 0 : s.right.info.shape.back(), 1});
         other.pop_back();
         s.recompute();
       }},
      {"roi_align", "equal.layout_guessed_from_the_channels",
       [](Scene& s) {
         Scene::only_if(s.inputs[0].info.shape[1] == s.inputs[0].info.shape[3] &&
                        s.inputs[0].info.shape[1] == s.inputs[0].info.shape[2]);
         s.set("layout", std::string("nchw"));
         s.recompute();
       }},
      {"matmul", "narrow.sum_of_codes_through_f32",
       [](Scene& s) {
         // Offsets far outside the codes, or a large bias, would show it in a short sum.
         Scene::only_if(s.right.info.dtype == DataType::s32 && !s.get<bool>("bias") &&
                        s.inputs[0].info.qinfo.offset == 0 && s.inputs[1].info.qinfo.offset == 0);
         s.spoil([](std::size_t /*i*/, double right) { return static_cast<float>(right); });
       }},
      {"pool2d", "narrow.f16_sum_stalls", stall_an_average},
  };
}

}  // namespace opsweep::plugins
