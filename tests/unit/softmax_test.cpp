#include <gemmlowp/fixedpoint/fixedpoint.h>
#include <opsweep/ops/softmax.h>

#include <algorithm>
#include <numbers>

#include "operator_testing.h"
#include "support/random.h"

namespace opsweep::testing {
namespace {

using enum DataType;

Values int8_line(std::vector<double> codes, float scale) {
  return {{{static_cast<std::int64_t>(codes.size())}, qasymm8_signed, {scale, 0}}, std::move(codes)};
}

TEST(Softmax, SaturatesAOneHotLine) {
  for (const SoftmaxMath math : {SoftmaxMath::real, SoftmaxMath::fixed_point}) {
    expect_output(Softmax{.math = math}, {int8_line({127, -128, -128, -128}, 1)}, {127, -128, -128, -128});
  }
}

TEST(Softmax, TakesADifferenceOf255InMoreThanEightBits) {
  // exp(-2.55) = 0.0781, so the shares are 237.46 and 18.54 of 256.
  expect_output(Softmax{}, {int8_line({127, -128}, 0.01F)}, {109, -109});
}

TEST(Softmax, FixedPointOfManyEqualCodesIsTheLowestCode) {
  for (const std::size_t length : {1024, 5000, 8193}) {
    expect_output(Softmax{.math = SoftmaxMath::fixed_point}, {int8_line(std::vector<double>(length, 3), 0.1F)},
                  std::vector<double>(length, -128));
  }
}

TEST(Softmax, KeepsExpInRange) {
  expect_output(Softmax{}, {{{{5}, f32}, {108, 118, 128, 138, 148}}},
                {4.24816e-18, 9.35720e-14, 2.06106e-9, 4.5398e-5, 0.9999546}, 2e-5);
}

TEST(Softmax, NonFiniteInputs) {
  const double inf = HUGE_VAL;
  expect_output(Softmax{}, {{{{4, 2}, f32}, {-inf, 1, inf, 1, NAN, 1, -inf, -inf}}},
                {0, 1, NAN, NAN, NAN, NAN, NAN, NAN}, 1e-6);
  expect_output(LogSoftmax{}, {{{{2, 2}, f16}, {-inf, 1, -inf, -inf}}}, {-inf, 0, NAN, NAN}, 0, 1e-6);
}

TEST(Softmax, AxisBetaAndFlatten) {
  const Values input{{{2, 2}, f32}, {0, 0, std::log(3.0) / 2, 0}};
  expect_output(Softmax{.axis = 0, .beta = 2}, {input}, {0.25, 0.5, 0.75, 0.5}, 1e-5);
  expect_output(Softmax{.axis = 0, .beta = 2, .flatten = true}, {input}, {1.0 / 6, 1.0 / 6, 0.5, 1.0 / 6}, 1e-5);
}

TEST(LogSoftmax, DoesNotCancel) {
  expect_output(LogSoftmax{}, {{{{2}, f32}, {1e16, 1e16}}}, {-std::numbers::ln2, -std::numbers::ln2}, 1e-5);
}

TEST(LogSoftmax, TakesTheLogarithmOfCodes) {
  expect_output(LogSoftmax{}, {int8_line({0, 0}, 1)}, {116, 116});  // 127 - 16 ln 2
}

TEST(Softmax, RejectionsSayWhatWouldWork) {
  EXPECT_EQ(rejection(Softmax{.axis = 2}, {{{8, 1000}, f32}}),
            "softmax: axis 2 is out of range for shape 8x1000 (use -2 to 1)");
  EXPECT_EQ(rejection(Softmax{.out_qinfo = Quantization{0.5F, 0}}, {{{8}, qasymm8}}),
            "softmax: out_qinfo cannot be 0.5:0 here (use 0.00390625:0)");
}

/// The integer-only form, put together from gemmlowp's own functions.
std::vector<double> gemmlowp_softmax(const std::vector<double>& codes, double gain) {
  using gemmlowp::FixedPoint;
  int left_shift = 0;
  const auto multiplier =
      static_cast<std::int32_t>(std::llround(std::ldexp(std::frexp(gain * 0x1p26, &left_shift), 31)));
  const double peak = std::ranges::max(codes);
  std::vector<std::int32_t> exps;
  std::int32_t sum = 0;
  for (const double code : codes) {
    const bool in_reach = peak - code <= std::floor(std::ldexp(31, 26 - left_shift));
    const auto shifted = in_reach ? static_cast<std::int32_t>(std::ldexp(code - peak, left_shift)) : 0;
    const auto z =
        FixedPoint<std::int32_t, 5>::FromRaw(gemmlowp::SaturatingRoundingDoublingHighMul(shifted, multiplier));
    sum +=
        gemmlowp::RoundingDivideByPOT(exps.emplace_back(in_reach ? gemmlowp::exp_on_negative_values(z).raw() : 0), 12);
  }
  const int headroom = std::countl_zero(static_cast<std::uint32_t>(sum));
  const auto fraction = static_cast<std::int32_t>((static_cast<std::uint32_t>(sum) << headroom) - (1U << 31U));
  const std::int32_t reciprocal =
      gemmlowp::one_over_one_plus_x_for_x_in_0_1(FixedPoint<std::int32_t, 0>::FromRaw(fraction)).raw();
  std::vector<double> results(codes.size());
  std::ranges::transform(exps, results.begin(), [&](std::int32_t e) {
    return std::min(
        gemmlowp::RoundingDivideByPOT(gemmlowp::SaturatingRoundingDoublingHighMul(reciprocal, e), 35 - headroom) - 128,
        127);
  });
  return results;
}

TEST(Softmax, FixedPointEqualsGemmlowp) {
  for (std::uint64_t round = 0; round < 300; ++round) {
    const Random random(round);
    const auto scale = static_cast<float>(std::exp2(random.real(1000, -10, 2)));
    std::vector<double> codes(static_cast<std::size_t>(random.integer(1001, 1, round % 2 == 0 ? 8 : 200)));
    for (std::size_t i = 0; i < codes.size(); ++i) codes[i] = static_cast<double>(random.integer(i, -128, 127));
    expect_output(Softmax{.math = SoftmaxMath::fixed_point}, {int8_line(codes, scale)}, gemmlowp_softmax(codes, scale));
  }
}

}  // namespace
}  // namespace opsweep::testing
