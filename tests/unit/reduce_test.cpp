#include <opsweep/ops/reduce.h>

#include "operator_testing.h"
#include "support/random.h"

namespace opsweep::testing {
namespace {

using enum DataType;
using enum ReduceFunction;

Reduce over(ReduceFunction fn, std::vector<int> axes, std::optional<Quantization> out_qinfo = {}) {
  return {.fn = fn, .axes = std::move(axes), .out_qinfo = out_qinfo};
}

TEST(Reduce, HalfMeanOfManyOnesIsOne) {
  expect_output(over(mean, {0}), {{{{70000}, f16}, std::vector<double>(70000, 1)}}, {1});
}

TEST(Reduce, MaxOfANegativeLineIsItsLargestElement) {
  for (const DataType type : {f32, f16, s32, qasymm8_signed}) {
    expect_output(over(max, {0}), {{{{3}, type}, {-9, -4, -7}}}, {-4});
    expect_output(over(min, {0}), {{{{3}, type}, {9, 4, 7}}}, {4});
  }
}

TEST(Reduce, TheFirstWinsATie) {
  for (const DataType type : {f32, s32, qasymm8}) {
    expect_output(over(argmax, {0}), {{{{3}, type}, {3, 7, 7}}}, {1});
    expect_output(over(argmin, {0}), {{{{3, 2}, type}, {5, 2, 1, 2, 1, 2}}}, {1, 0});
  }
  expect_output(over(argmax, {1}), {{{{2, 2}, f32}, {-0.0, 0.0, -HUGE_VAL, -HUGE_VAL}}}, {0, 0});
}

TEST(Reduce, TheFirstNanWins) {
  const Values line{{{4}, f32}, {HUGE_VAL, NAN, -HUGE_VAL, NAN}};
  for (const ReduceFunction fn : {min, max}) expect_output(over(fn, {0}), {line}, {NAN});
  for (const ReduceFunction fn : {argmin, argmax}) expect_output(over(fn, {0}), {line}, {1});
}

TEST(Reduce, AMeanRoundsOnceOverAllItsAxes) {
  // The rows' means are 2/3, 1/3 and 1/3. Rounded first, they would give 3/9 and not 4/9.
  expect_output(over(mean, {0, 1}, Quantization{1.0F / 9, 0}), {{{{3, 3}, qasymm8}, {1, 1, 0, 1, 0, 0, 0, 0, 1}}}, {4});
}

TEST(Reduce, EveryTermLosesItsOffset) {
  const Values codes{{{3}, qasymm8, {0.5F, 10}}, {12, 14, 16}};
  expect_output(over(sum, {0}, Quantization{1, 100}), {codes}, {106});
  expect_output(over(sum_square, {0}, Quantization{1, 100}), {codes}, {114});
  expect_output(over(prod, {0}, Quantization{0.25F, 100}), {codes}, {124});
  expect_output(over(sum, {0}, Quantization{0.01F, 100}), {codes}, {255});
}

TEST(Reduce, AQuantizedProductMayPassThroughAnyMagnitude) {
  std::vector<double> codes(800, 128);  // 8^400 times 8^-400
  std::fill(codes.begin() + 400, codes.end(), 2);
  expect_output(over(prod, {0}), {{{{800}, qasymm8, {1.0F / 16, 0}}, codes}}, {16});
}

TEST(Reduce, AnIntegerSumWraps) { expect_output(over(sum, {0}), {{{{2}, s32}, {INT32_MAX, 2}}}, {INT32_MIN + 1}); }

TEST(Reduce, AxesNeedNotBeAdjacent) {
  const Values input{{{2, 2, 2}, f32}, {1, 2, 4, 8, 16, 32, 64, 128}};
  expect_output(over(sum, {-1, 0}), {input}, {51, 204});
  EXPECT_EQ(validate(Reduce{sum, std::vector{0, 2}, true}, {input.info}).shape, (Shape{1, 2, 1}));
}

TEST(Reduce, EveryRunGivesTheSameBits) {
  Values input{{{300000}, f32}, std::vector<double>(300000)};
  for (std::size_t i = 0; i < input.elements.size(); ++i) input.elements[i] = Random(1).real(i, -1, 1);
  for (const Backend& backend : all_backends()) {
    EXPECT_EQ(compute(backend, over(sum, {0}), {input}), compute(backend, over(sum, {0}), {input}));
  }
}

TEST(Reduce, RejectionsNameTheCause) {
  EXPECT_EQ(rejection(over(sum, {1, -1}), {{{4, 5}, f32}}), "reduce: axes names axis 1 twice");
  EXPECT_EQ(rejection(over(sum, {}), {{{4, 5}, f32}}), "reduce: axes is empty; name at least one");
  EXPECT_EQ(rejection(over(argmax, {0, 1}), {{{4, 5}, f32}}), "reduce: argmax takes one axis, but axes has 2");
  EXPECT_EQ(rejection(over(mean, {0}), {{{4}, s32}}),
            "reduce: s32 has no mean (it has: sum, min, max, argmin, argmax)");
  EXPECT_EQ(rejection(Reduce{}, {{{4}, f32}}), "reduce: fn is required");
}

}  // namespace
}  // namespace opsweep::testing
