#include <opsweep/ops/binary.h>

#include "operator_testing.h"

namespace opsweep::testing {
namespace {

using enum DataType;

TEST(Binary, BroadcastsBothOperands) {
  expect_output(Binary{.fn = BinaryFunction::sub}, {{{{2, 1}, f32}, {10, 20}}, {{{3}, f32}, {1, 2, 3}}},
                {9, 8, 7, 19, 18, 17});
}

TEST(Binary, TheClampKeepsANan) {
  expect_output(Binary{.fn = BinaryFunction::mul, .clamp = {{-1, 6}}},
                {{{{4}, f16}, {-3, 2, 4, NAN}}, {{{}, f16}, {2}}}, {-1, 4, 6, NAN});
}

TEST(Binary, CodesRoundOnce) {
  // 0.4 + 0.4 is one step, though each term alone is none.
  const Values x{{{2}, qasymm8, {0.4F, 100}}, {101, 255}};
  const Values y{{{2}, qasymm8, {0.2F, 3}}, {5, 253}};
  expect_output(Binary{.fn = BinaryFunction::add, .out_qinfo = Quantization{1, 7}}, {x, y}, {8, 119});
  expect_output(Binary{.fn = BinaryFunction::mul, .out_qinfo = Quantization{0.16F, 7}}, {x, y}, {8, 255});
}

TEST(Binary, RejectionsSayWhatWouldWork) {
  EXPECT_EQ(rejection(Binary{.fn = BinaryFunction::add}, {{{2, 3}, f32}, {{2}, f32}}),
            "binary: shapes 2x3 and 2 do not broadcast: 3 meets 2 (they must be equal, or one be 1)");
}

}  // namespace
}  // namespace opsweep::testing
