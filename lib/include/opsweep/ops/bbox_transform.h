#pragma once

#include <opsweep/operation.h>

namespace opsweep {

/// Moves and resizes `boxes` [B, 4] by `deltas` [B, 4 * classes]. The size of the image is required.
struct BboxTransform {
  static constexpr std::string_view op_name = "bbox_transform";

  std::optional<float> img_width{};
  std::optional<float> img_height{};
  float scale = 1;
  bool apply_scale = false;
  std::array<float, 4> weights{1, 1, 1, 1};
  bool correct_coords = false;
  float clip = 4.1351666F;  ///< ln(1000 / 16)

  void describe(auto& table) {
    table("img_width", img_width, "The width of the image, in the boxes' units");
    table("img_height", img_height, "The height of the image");
    table("scale", scale, "Boxes and image are first divided by it");
    table("apply_scale", apply_scale, "The result is multiplied by scale again");
    table("weights", weights, "X:Y:WIDTH:HEIGHT, the divisors of the four deltas");
    table("correct_coords", correct_coords, "x2 and y2 of the result lose 1");
    table("clip", clip, "The largest logarithm of a box's growth");
  }
};

}  // namespace opsweep
