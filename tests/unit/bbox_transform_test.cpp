#include <opsweep/ops/bbox_transform.h>

#include "operator_testing.h"

namespace opsweep::testing {
namespace {

BboxTransform in_image(float width, float height) { return {.img_width = width, .img_height = height}; }

std::vector<Values> one_box(const std::vector<double>& box, const std::vector<double>& deltas) {
  return {{{{1, 4}, DataType::f32}, box}, {{{1, static_cast<std::int64_t>(deltas.size())}, DataType::f32}, deltas}};
}

TEST(BboxTransform, ShiftsAndGrowsEachClass) {
  // The box is 10 by 20, around (25, 40).
  BboxTransform op = in_image(800, 600);
  op.weights = {2, 4, 1, 0.5F};
  const auto inputs = one_box({20, 30, 29, 49}, {0, 0, 0, 0, 1, -1, std::log(2.0), std::log(0.5) / 2});
  expect_output(op, inputs, {20, 30, 30, 50, 20, 30, 40, 40}, 1e-6);
  op.correct_coords = true;
  expect_output(op, inputs, {20, 30, 29, 49, 20, 30, 39, 39}, 1e-6);
}

TEST(BboxTransform, GrowthStopsAtTheClip) {
  expect_output(in_image(800, 600), one_box({99.5, 99.5, 99.5, 99.5}, {0, 0, 5, HUGE_VAL}),
                {68.75, 68.75, 131.25, 131.25}, 1e-6);
}

TEST(BboxTransform, ClampsToTheScaledImage) {
  BboxTransform op = in_image(41, 20);
  op.scale = 2;
  const auto inputs = one_box({-10, 4, 100, 100}, {0, 0, 0, 0});
  expect_output(op, inputs, {0, 2, 20, 9}, 1e-6);
  op.apply_scale = true;
  expect_output(op, inputs, {0, 4, 40, 18}, 1e-6);
}

TEST(BboxTransform, ANanStaysOnItsAxis) {
  expect_output(in_image(80, 60), one_box({2, 2, 5, 5}, {NAN, 0, 0, 0, 0, 0, 0, NAN}),
                {NAN, 2, NAN, 6, 2, NAN, 6, NAN});
  expect_output(in_image(80, 60), one_box({2, 2, NAN, 5}, {0, 0, 0, 0}), {NAN, 2, NAN, 6});
}

TEST(BboxTransform, CodesAreEighthsOfAPixelAndSaturate) {
  const Values boxes{{{2, 4}, DataType::qasymm16, {0.125F, 0}}, {160, 240, 232, 392, 65000, 0, 65535, 8}};
  const Values deltas{{{2, 4}, DataType::qasymm8, {0.25F, 100}}, {102, 99, 100, 100, 104, 100, 100, 100}};
  expect_output(in_image(9000, 600), {boxes, deltas}, {200, 200, 280, 360, 65535, 0, 65535, 16});
}

TEST(BboxTransform, RejectionsNameTheCause) {
  const TensorInfo boxes{{3, 4}, DataType::f32};
  EXPECT_EQ(rejection(in_image(8, 8), {boxes, {{3, 6}, DataType::f32}}),
            "bbox_transform: deltas has 6 columns, but must have 4 for each class");
  EXPECT_EQ(rejection(in_image(8, 8), {boxes, {{2, 8}, DataType::f32}}),
            "bbox_transform: boxes has shape 3x4, but must have 2x4");
  EXPECT_EQ(rejection(in_image(8, 8), {boxes, {{3, 4}, DataType::f16}}),
            "bbox_transform: deltas cannot be f16 (use f32)");
  EXPECT_EQ(rejection(BboxTransform{}, {boxes, boxes}), "bbox_transform: img_width is required");
}

}  // namespace
}  // namespace opsweep::testing
