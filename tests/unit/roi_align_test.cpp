#include <opsweep/ops/roi_align.h>

#include "operator_testing.h"

namespace opsweep::testing {
namespace {

RoiAlign into(int height, int width, int sampling_ratio = 0, bool aligned = false) {
  return {.pooled = std::array{height, width}, .sampling_ratio = sampling_ratio, .aligned = aligned};
}

/// Two images of 3 rows and 4 columns, which hold 1 + x + 10 y + 100 image, and so does any point between pixels.
std::vector<Values> on_ramps(const std::vector<double>& rois) {
  Values images{{{2, 1, 3, 4}, DataType::f32}, {}};
  for (const int row : {0, 10, 20, 100, 110, 120}) {
    for (const int column : {1, 2, 3, 4}) images.elements.push_back(row + column);
  }
  return {images, {{{static_cast<std::int64_t>(rois.size() / 5), 5}, DataType::f32}, rois}};
}

TEST(RoiAlign, ABinIsTheValueAtItsCentreOnARamp) {
  expect_output(into(1, 2), on_ramps({0, 0, 0, 3, 2, 1.75, 0, 0, 3, 2}), {11.75, 13.25, 111.75, 113.25}, 1e-6);
  RoiAlign op = into(2, 1, 2, true);
  op.spatial_scale = 0.5F;
  expect_output(op, on_ramps({0, 1, 1, 5, 5}), {7, 17}, 1e-6);
}

TEST(RoiAlign, SamplesAreClampedUpToAPixelOutsideAndZeroBeyond) {
  // One sample for each bin: at x = -2, -1, ... 5, and at y = 1, 2, 3, 4.
  expect_output(into(1, 8, 1), on_ramps({0, -2.5, 0.5, 5.5, 1.5}), {0, 11, 11, 12, 13, 14, 14, 0});
  expect_output(into(4, 1, 1), on_ramps({1, 2.5, 0.5, 3.5, 4.5}), {114, 124, 124, 0});
  expect_output(into(1, 1), on_ramps({0, 10, 0, 20, 2}), {0});
}

TEST(RoiAlign, InvertedAndEmptyRegionsAreAPixelWideUnlessAligned) {
  const auto inputs = on_ramps({0, 2, 1, 1, 0, 0, 1, 1, 1, 1});
  expect_output(into(1, 1), inputs, {18.5, 17.5});
  expect_output(into(1, 1, 0, true), inputs, {0, 0});
  expect_output(into(1, 1, 2, true), inputs, {0, 6.5});
}

TEST(RoiAlign, InvalidRegionsGiveZeros) {
  expect_output(into(1, 1),
                on_ramps({2, 0, 0, 1, 1, -1, 0, 0, 1, 1, NAN, 0, 0, 1, 1, 0, NAN, 0, 1, 1, 0, 0, 0, 1, HUGE_VAL}),
                std::vector<double>(5, 0));
}

TEST(RoiAlign, AHugeRegionIsMostlyZeros) {
  // Of 1,000 samples along x, those at 0.5, 1.5, 2.5 and 3.5 are on the image.
  expect_output(into(1, 1), on_ramps({0, 0, 0, 1000, 1, 0, -1e30, -1e30, 1e30, 1e30}), {0.0315, 0}, 1e-6, 1e-30);
}

TEST(RoiAlign, CodesHaveAPlainBatchIndexAndRealZeros) {
  RoiAlign op = into(1, 1, 1);
  op.layout = Layout::nhwc;
  op.out_qinfo = {0.25F, 7};
  const Values images{{{2, 1, 2, 2}, DataType::qasymm8, {0.5F, 10}}, {0, 0, 0, 0, 20, 250, 30, 250}};
  const Values rois{{{2, 5}, DataType::qasymm16, {0.125F, 0}}, {1, 0, 0, 8, 8, 8, 0, 0, 8, 8}};
  expect_output(op, {images, rois}, {37, 255, 7, 7});
}

TEST(RoiAlign, RejectionsNameTheCause) {
  const TensorInfo image{{1, 3, 8, 8}, DataType::f32};
  const TensorInfo rois{{2, 5}, DataType::f32};
  EXPECT_EQ(rejection(into(2, 2), {image, {{2, 4}, DataType::f32}}),
            "roi_align: rois has shape 2x4, but must have 2x5");
  EXPECT_EQ(rejection(into(2, 2), {{image.shape, DataType::qasymm8}, rois}),
            "roi_align: rois cannot be f32 (use qasymm16)");
  EXPECT_EQ(rejection(into(0, 2), {image, rois}), "roi_align: pooled is 0:2; both must be at least 1");
  EXPECT_EQ(rejection(RoiAlign{}, {image, rois}), "roi_align: pooled is required");
}

}  // namespace
}  // namespace opsweep::testing
