#include <opsweep/ops/quantize.h>

#include "operator_testing.h"

namespace opsweep::testing {
namespace {

using enum DataType;

constexpr Quantize to_half_steps{.out_dtype = qasymm8, .out_qinfo = Quantization{0.5F, 1}};

TEST(Quantize, SaturatesBeyondInt32) {
  for (const double huge : {0x1p32, HUGE_VAL}) {
    expect_output(to_half_steps, {{{{10}, f32}, std::vector(10, huge)}}, std::vector(10, 255.0));
    expect_output(to_half_steps, {{{{10}, f32}, std::vector(10, -huge)}}, std::vector(10, 0.0));
  }
}

TEST(Quantize, RoundsHalvesToEvenBeforeTheOffset) {
  expect_output(to_half_steps, {{{{4}, f32}, {0.25, 0.75, 1.25, -0.25}}}, {1, 3, 3, 1});
}

TEST(Quantize, NanIsRealZero) { expect_output(to_half_steps, {{{{2}, f16}, {NAN, 1}}}, {1, 3}); }

TEST(Quantize, FromOneQuantizationToAnother) {
  expect_output(to_half_steps, {{{{3}, qasymm8_signed, {0.25F, -10}}, {-128, -7, 127}}}, {0, 3, 69});
}

TEST(Quantize, EachChannelHasItsScaleAndOffset) {
  const std::vector<Values> inputs{{{{2, 2}, f32}, {2, 4, 6, 8}}, {{{2}, f32}, {0.5, 2}}, {{{2}, s32}, {-1, 10}}};
  expect_output(Quantize{.out_dtype = qasymm8, .per_channel = true, .axis = 0}, inputs, {3, 7, 13, 14});
  expect_output(Quantize{.out_dtype = qasymm8, .per_channel = true}, inputs, {3, 12, 11, 14});
}

TEST(Dequantize, TakesTheDifferenceInMoreThanSixteenBits) {
  expect_output(Dequantize{}, {{{{2}, qasymm16, {0.5F, -65535}}, {65535, 0}}}, {65535, 32767.5});
}

TEST(Dequantize, EachChannelHasItsScaleAndOffset) {
  const std::vector<Values> inputs{{{{2, 2}, qasymm8}, {3, 7, 13, 14}}, {{{2}, f32}, {0.5, 2}}, {{{2}, s32}, {-1, 10}}};
  expect_output(Dequantize{.out_dtype = f16, .per_channel = true, .axis = 0}, inputs, {2, 4, 6, 8});
  EXPECT_EQ(rejection(Dequantize{.per_channel = true}, {{{2, 3}, qasymm8}, {{2}, f32}, {{2}, s32}}),
            "dequantize: scales has shape 2, but must have 3");
}

}  // namespace
}  // namespace opsweep::testing
