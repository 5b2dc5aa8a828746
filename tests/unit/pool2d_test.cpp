#include <opsweep/ops/pool2d.h>

#include "operator_testing.h"

namespace opsweep::testing {
namespace {

using enum DataType;

TEST(Pool2d, PaddingIsNotCounted) {
  const Values image{{{1, 2, 3, 1}, f32}, {-1, -2, -3, -4, -5, -6}};
  Pool2d op{.fn = PoolFunction::average, .window = {{2, 2}}, .stride = {1, 2}, .padding = {1, 0, 0, 1}};
  expect_output(op, {image}, {-1.5, -3, -3, -4.5}, 1e-6);
  op.fn = PoolFunction::max;
  expect_output(op, {image}, {-1, -3, -1, -3});
}

TEST(Pool2d, AMaximumKeepsANan) {
  expect_output(Pool2d{.fn = PoolFunction::max, .window = {{1, 2}}, .clamp = {{0, 6}}},
                {{{{1, 1, 4, 1}, f32}, {1, NAN, 2, 7}}}, {NAN, NAN, 6});
}

TEST(Pool2d, CodesRoundOnce) {
  // The rows' means are 0.5 and 0 steps, and the whole one 0.25.
  const Values image{{{1, 2, 2, 1}, qasymm8_signed, {1, -3}}, {-3, -2, -3, -3}};
  expect_output(Pool2d{.fn = PoolFunction::average, .window = {{2, 2}}, .out_qinfo = Quantization{0.125F, 9}}, {image},
                {11});
}

TEST(Pool2d, ALargeWindowLosesNothing) {
  const Pool2d op{.fn = PoolFunction::average, .window = {{100, 700}}};
  expect_output(op, {{{{1, 100, 700, 1}, f16}, std::vector(70000, 1.0)}}, {1});
  expect_output(op, {{{{1, 100, 700, 1}, f32}, std::vector(70000, 0.1)}}, {0.1}, 1e-5);
  expect_output(op, {{{{1, 100, 700, 1}, qasymm8}, std::vector(70000, 255.0)}}, {255});
}

TEST(Pool2d, RejectionsSayWhatWouldWork) {
  EXPECT_EQ(
      rejection(Pool2d{.fn = PoolFunction::max, .window = {{2, 2}}, .padding = {0, 0, 2, 0}}, {{{1, 4, 4, 1}, f32}}),
      "pool2d: the padding of the width is 2:0, but a window of 2 must meet the image (use 0 to 1)");
}

}  // namespace
}  // namespace opsweep::testing
