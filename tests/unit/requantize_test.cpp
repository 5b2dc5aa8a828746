#include <gemmlowp/public/gemmlowp.h>
#include <opsweep/ops/requantize.h>

#include "operator_testing.h"
#include "support/random.h"

namespace opsweep::testing {
namespace {

Values int32s(std::vector<double> elements) {
  return {{{static_cast<std::int64_t>(elements.size())}, DataType::s32}, std::move(elements)};
}

void expect_roundings(double sum, int multiplier, int shift, double twice, double once) {
  Requantize op{.out_dtype = DataType::qasymm8_signed, .multiplier = multiplier, .shift = shift};
  expect_output(op, {int32s({sum})}, {twice});
  op.rounding = Rounding::single_rounding;
  expect_output(op, {int32s({sum})}, {once});
}

TEST(Requantize, RoundsTwiceOrOnce) {
  expect_roundings(7984, 1583594044, 9, 12, 11);
  expect_roundings(-3, 1 << 30, 0, -1, -1);
  expect_roundings(-6, 1 << 30, 1, -2, -1);
}

TEST(Requantize, ClampsTheTailLikeTheBody) {
  std::vector<double> input(17, 600);
  std::vector<double> wanted(17, 200);
  input[0] = input[15] = -8;
  wanted[0] = wanted[15] = 0;
  const Requantize op{.out_dtype = DataType::qasymm8, .multiplier = 1 << 30, .shift = 0, .min = -5, .max = 200};
  expect_output(op, {int32s(input)}, wanted);
  std::swap(input[15], input[16]);
  std::swap(wanted[15], wanted[16]);
  expect_output(op, {int32s(input)}, wanted);
}

TEST(Requantize, SaturatesEachStep) {
  const Requantize biased{.out_dtype = DataType::qsymm16, .multiplier = 1 << 30, .shift = 20, .bias = true};
  expect_output(biased, {int32s({INT32_MAX, INT32_MIN}), int32s({INT32_MAX, -1})}, {1024, -1024});
  expect_output(Requantize{.out_dtype = DataType::qsymm16, .multiplier = 100, .shift = -30}, {int32s({1, 4, -4})},
                {50, 100, -100});
}

TEST(Requantize, ClampsChannelsToTheirRanges) {
  expect_output(Requantize{.out_dtype = DataType::qsymm16, .per_channel = true},
                {int32s({1000, INT32_MAX, 1}), int32s({-5, INT32_MAX, 100}), int32s({1, 99, -99})}, {0, 1, 50});
}

/// The sums after gemmlowp's own output stages.
std::vector<double> gemmlowp_codes(const std::vector<std::int32_t>& totals, const Requantize& op) {
  const gemmlowp::OutputStageScaleInt32ByFixedPointAndExponent scale{op.multiplier.value_or(0), -op.shift.value_or(0),
                                                                     op.offset};
  const auto stages = std::make_tuple(scale, gemmlowp::OutputStageClamp{op.min.value_or(0), op.max.value_or(255)},
                                      gemmlowp::OutputStageSaturatingCastToUint8());
  using Block = gemmlowp::RegisterBlock<std::int32_t, 1, 1>;
  const gemmlowp::OutputPipelineExecutor<std::remove_const_t<decltype(stages)>, Block> executor(stages);
  const auto rows = static_cast<int>(totals.size());
  std::vector<std::uint8_t> codes(totals.size());
  gemmlowp::MatrixMap<std::uint8_t, gemmlowp::MapOrder::ColMajor> result(codes.data(), rows, 1);
  for (int row = 0; row < rows; ++row) {
    Block block;
    block.buf.reg[0] = totals[row];
    executor.Execute(block, &result, row, 0, row, 0);
  }
  return {codes.begin(), codes.end()};
}

TEST(Requantize, EqualsGemmlowp) {
  for (int round = 0; round < 380; ++round) {
    const Random random(round);
    const auto draw = [&](int index, int low, int high) { return static_cast<int>(random.integer(index, low, high)); };
    const int shift = round % 38 - 6;
    const int multiplier = round % 5 == 0 ? 1 << 30 : draw(0, 1 << 28, INT32_MAX);
    const Requantize op{
        DataType::qasymm8,         multiplier, shift, draw(1, 90, 160), draw(2, -9, 30), draw(3, 220, 270),
        Rounding::double_rounding, true};
    // gemmlowp wraps where int32 overflows, so the sums stay inside it.
    const auto reach = static_cast<int>(std::min(std::ldexp(160.0 / multiplier, 31 + shift), 0x1p30 - 1));
    std::vector<std::int32_t> totals(203);
    std::vector<double> input;
    std::vector<double> bias;
    for (int i = 0; i < std::ssize(totals); ++i) {
      totals[i] = 2 * draw(1000 + i, -reach / 2, reach / 2) + i % 2;
      input.push_back(totals[i] - bias.emplace_back(draw(2000 + i, -reach, reach)));
    }
    expect_output(op, {int32s(input), int32s(bias)}, gemmlowp_codes(totals, op));
  }
}

TEST(Requantize, RejectionsSayWhatWouldWork) {
  Requantize op{.out_dtype = DataType::qasymm8, .multiplier = 5, .shift = 32};
  EXPECT_EQ(rejection(op, {{{3, 8}, DataType::s32}}), "requantize: shift is 32 (use -30 to 31)");
  op.bias = true;
  EXPECT_EQ(rejection(op, {{{3, 8}, DataType::s32}, {{3}, DataType::s32}}),
            "requantize: bias has shape 3, but must have 8");
}

}  // namespace
}  // namespace opsweep::testing
