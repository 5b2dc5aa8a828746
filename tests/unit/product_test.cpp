#include <opsweep/ops/conv2d.h>
#include <opsweep/ops/matmul.h>

#include "operator_testing.h"
#include "support/random.h"

namespace opsweep::testing {
namespace {

using enum DataType;

TEST(Matmul, KeepsAPairOfProductsInMoreThan16Bits) {
  expect_output(Matmul{.out_dtype = s32}, {{{{1, 2}, qasymm8}, {255, 255}}, {{{2, 1}, qasymm8_signed}, {127, 127}}},
                {64770});
}

TEST(Matmul, TakesEitherStorageOfTheWeights) {
  const Values input{{{2, 3}, f32}, {1, 2, 3, 4, 5, 6}};
  expect_output(Matmul{}, {input, {{{3, 2}, f32}, {1, 10, 2, 20, 3, 30}}}, {14, 140, 32, 320});
  expect_output(Matmul{.transpose_weights = true}, {input, {{{2, 3}, f32}, {1, 2, 3, 10, 20, 30}}}, {14, 140, 32, 320});
}

TEST(Matmul, GivesEachBatchItsOwnWeights) {
  expect_output(Matmul{}, {{{{2, 1, 2}, f32}, {1, 2, 3, 4}}, {{{2, 2, 1}, f32}, {1, 1, 10, 100}}}, {3, 430});
}

TEST(Matmul, SubtractsBothOffsets) {
  // (5 - 3)(9 - 10) + (0 - 3)(14 - 10)
  expect_output(Matmul{.out_dtype = s32}, {{{{1, 2}, qasymm8, {1, 3}}, {5, 0}}, {{{2, 1}, qasymm8, {1, 10}}, {9, 14}}},
                {-14});
}

TEST(Matmul, RoundsAsRequantizeDoes) {
  // A factor of 1/4 is M = 2^30 with a shift of 1.
  const std::vector<Values> inputs{{{{2, 1}, qasymm8_signed}, {-6, 5}}, {{{1, 1}, qasymm8_signed, {0.25F, 0}}, {1}}};
  expect_output(Matmul{}, inputs, {-2, 2});
  expect_output(Matmul{.rounding = Rounding::single_rounding}, inputs, {-1, 1});
}

TEST(Matmul, SaturatesWhenItAddsTheBias) {
  expect_output(
      Matmul{.bias = true, .out_dtype = s32},
      {{{{1, 1}, qasymm8_signed}, {100}}, {{{1, 2}, qasymm8_signed}, {1, -1}}, {{{2}, s32}, {INT32_MAX, INT32_MIN}}},
      {INT32_MAX, INT32_MIN});
}

TEST(Matmul, GivesRealZeroForAScaleThatIsNotPositive) {
  expect_output(Matmul{.per_channel = true, .out_qinfo = Quantization{1, 7}},
                {{{{1, 1}, qasymm8_signed}, {3}},
                 {{{1, 6}, qasymm8_signed}, {1, 1, 1, 1, 1, 1}},
                 {{{6}, f32}, {0, -1, NAN, 1e-40, INFINITY, 2}}},
                {7, 7, 7, 7, 127, 13});
}

// Scales that arrive with the run are split on the device, without doubles. Each column's sums straddle a step of the
// output near 2^30, where the last bit of the multiplier decides.
TEST(Matmul, SplitsAScaleToTheLastBitOnEveryBackend) {
  constexpr std::int64_t columns = 500;
  constexpr Quantization input{0.0371F, 0};
  constexpr Quantization output{0.713F, 0};
  std::vector<Values> inputs{{{{7, 1}, qasymm8_signed, input}, {-3, -2, -1, 0, 1, 2, 3}},
                             {{{1, columns}, qasymm8_signed}, std::vector<double>(columns, 1)},
                             {{{columns}, s32}, {}},
                             {{{columns}, f32}, {}}};
  for (std::int64_t column = 0; column < columns; ++column) {
    const auto scale = static_cast<float>(Random(1).real(column, 1e-6, 2e-6));
    inputs[2].elements.push_back(std::rint(100.5 * output.scale / (double{input.scale} * scale)));
    inputs[3].elements.push_back(scale);
  }
  const Matmul op{.bias = true, .per_channel = true, .out_qinfo = output};
  const std::vector<double> wanted = compute(Backend::open("reference"), op, inputs);
  EXPECT_EQ(wanted.front(), 100);
  EXPECT_EQ(wanted.back(), 101);
  expect_output(op, inputs, wanted);
}

TEST(Matmul, ReadsWeightsThatAreNotConstantOnEveryRun) {
  const TensorInfo info{{1, 1}, f32};
  for (const Backend& backend : all_backends()) {
    const PreparedOperator prepared = backend.prepare(Matmul{}, {info, info});
    const Tensor input = backend.upload(info, std::array{3.0F});
    const Tensor output = backend.allocate(info);
    for (const float weight : {2.0F, -5.0F}) {
      const Tensor weights = backend.upload(info, std::array{weight});
      prepared.run({input, weights}, output);
      EXPECT_EQ(output.download<float>()[0], 3 * weight) << backend.info().name;
    }
  }
}

TEST(Matmul, NamesTheShapeThatTheWeightsNeed) {
  EXPECT_EQ(rejection(Matmul{}, {{{4, 6}, f32}, {{5, 3}, f32}}), "matmul: weights has shape 5x3, but must have 6x3");
}

TEST(Conv2d, PadsWithRealZero) {
  expect_output(Conv2d{.padding = {0, 0, 1, 1}, .out_qinfo = Quantization{1, 0}},
                {{{{1, 1, 2, 1}, qasymm8, {1, 100}}, {101, 102}}, {{{1, 1, 3, 1}, qasymm8}, {1, 10, 100}}}, {210, 21});
}

TEST(Conv2d, StridesAndDilatesEachSideOnItsOwn) {
  const Values image{{{1, 3, 4, 1}, f32}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}};
  const Values weights{{{1, 2, 2, 1}, f32}, {1, 100, 1e4, 1e6}};
  expect_output(Conv2d{.stride = {1, 2}, .dilation = {2, 1}}, {image, weights}, {10090201, 12110403});
}

// The padded image would take four terabytes.
TEST(Conv2d, TakesNoMemoryForPixelsThatNoWindowReads) {
  constexpr int far = 1000000;
  expect_output(Conv2d{.stride = {far, far}, .dilation = {far, far}, .padding = {far, 0, far, 0}},
                {{{{1, 2, 2, 1}, f32}, {3, 5, 7, 9}}, {{{1, 2, 2, 1}, f32}, {1, 10, 100, 1000}}}, {3000});
}

TEST(Conv2d, KeepsGroupsApartThenAddsTheBiasAndClamps) {
  expect_output(Conv2d{.groups = 2, .bias = true, .clamp = std::array{0.0F, 50.0F}},
                {{{{1, 1, 1, 2}, f32}, {2, 3}}, {{{4, 1, 1, 1}, f32}, {1, -1, 10, 20}}, {{{4}, f32}, {0.5, 1, 1, 1}}},
                {2.5, 0, 31, 50});
}

TEST(Conv2d, TurnsAClampIntoCodesAsTfliteDoes) {
  // -2.5 and 2.5 steps round away from zero.
  expect_output(Conv2d{.clamp = std::array{-1.25F, 1.25F}},
                {{{{1, 1, 2, 1}, qasymm8_signed, {0.5F, 0}}, {-9, 9}}, {{{1, 1, 1, 1}, qasymm8_signed}, {1}}}, {-3, 3});
}

TEST(Conv2d, RefusesAKernelBeyondThePaddedImage) {
  EXPECT_EQ(rejection(Conv2d{.dilation = {1, 3}}, {{{1, 5, 5, 4}, f32}, {{2, 3, 3, 4}, f32}}),
            "conv2d: the kernel spans a width of 7, but the padded input has only 5");
}

}  // namespace
}  // namespace opsweep::testing
