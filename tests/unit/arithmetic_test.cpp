// An Arithmetic as text, and the bound under each of its values, worked out by hand from the manual.
#include "bound_testing.h"

namespace opsweep::testing {
namespace {

ReferenceOptions under(std::string_view arithmetic) { return {.arithmetic = parse_arithmetic(arithmetic)}; }

Expected dot_under(std::string_view arithmetic, const std::vector<double>& x, const std::vector<double>& w) {
  const auto depth = std::ssize(x);
  return expected_at(0, Matmul{}, {{{{1, depth}}, x}, {{{depth, 1}}, w}}, under(arithmetic));
}

std::string complaint_about(std::string_view text) {
  try {
    return "it gave " + to_string(parse_arithmetic(text));
  } catch (const InvalidArgument& error) {
    return error.what();
  }
}

TEST(ArithmeticText, EveryValueComesBackAsItWasWritten) {
  for (const char* text :
       {"default", "operands=tf32", "operands=f16", "operands=bf16", "operands=int8:32", "operands=int8:row",
        "sums=f16", "sums=transformed", "steps=f16", "steps=bf16", "functions=1e-05:2e-07", "rounding=nearest",
        "ties=last", "ties=any",
        "operands=int8:16,sums=f16,steps=bf16,functions=0:0.001,rounding=nearest,ties=any,special=ignored"})
    EXPECT_EQ(to_string(parse_arithmetic(text)), text);
}

TEST(ArithmeticText, SpacesCaseOrderAndDefaultsDoNotMatter) {
  EXPECT_EQ(to_string(parse_arithmetic(" Ties = LAST , operands=TF32, sums=f32,")), "operands=tf32,ties=last");
  EXPECT_EQ(
      parse_arithmetic("operands=exact,steps=f32,functions=accurate,rounding=specified,ties=first,special=judged"),
      Arithmetic{});
  EXPECT_EQ(to_string(parse_arithmetic("operands=f16", parse_arithmetic("operands=int8:32,ties=any"))),
            "operands=f16,ties=any");
}

TEST(ArithmeticText, AMistakeIsNamed) {
  for (const auto& [text, said] : {std::pair{"tf32", "\"tf32\" is not KEY=VALUE"},
                                   {"operand=tf32", "no key \"operand\" (it has: operands,"},
                                   {"operands=int8", "(use exact, tf32, f16, bf16, int8:row, int8:N)"},
                                   {"operands=int8:0", "such as int8:32"},
                                   {"operands=int8:-4", "such as int8:32"},
                                   {"functions=1e-5", "RELATIVE:ABSOLUTE"},
                                   {"functions=nan:0", "from 0 to 0.1"},
                                   {"functions=0:1", "from 0 to 0.1"},
                                   {"ties=any,ties=last", "ties is given twice"}})
    EXPECT_NE(complaint_about(text).find(said), std::string::npos) << complaint_about(text);
}

TEST(DeclaredBounds, ARoundedFactorMovesItsTerm) {
  const double x = 1 + 0x1p-20;
  // One term meets 3 roundings, and a quarter of one for a tensor core's truncation.
  const double adding = 3.25 * one_rounding * 3 * x;
  const auto moved = [&](std::string_view operands) { return dot_under(operands, {x + 0x1p-23}, {3}).bound - adding; };
  EXPECT_NEAR(moved("operands=f16"), 3 * 0x1p-11, 1e-9);
  EXPECT_NEAR(moved("operands=tf32"), 3 * 0x1p-10, 1e-9);
  EXPECT_NEAR(moved("operands=bf16"), 3 * 0x1p-8, 1e-9);
}

TEST(DeclaredBounds, ManyRoundedFactorsAddUpAsIfAtRandom) {
  std::vector<double> w(400, 1);
  std::fill_n(w.begin(), 200, -1);
  EXPECT_TRUE(is(dot_under("operands=bf16", std::vector(400, 1 + 0x1p-10), w), 0, 4 * 20 * 0x1p-8));
}

TEST(DeclaredBounds, FactorsThatTheFormatHoldsStayExact) {
  for (const char* operands : {"operands=tf32", "operands=f16", "operands=bf16", "operands=int8:16"})
    EXPECT_TRUE(is(dot_under(operands, {127, -3, 2}, {1, 2, 3}), 127, 1.2e-38)) << operands;
}

TEST(DeclaredBounds, Int8HasAStepForEachBlockOrOneForTheTensor) {
  const auto reach = [](double largest, double x) { return largest / 254 * (1 + 0x1p-11) + 0x1p-11 * x; };
  const std::vector<double> x{100, 1, 10, 3};
  EXPECT_TRUE(is(dot_under("operands=int8:2", x, {0, 0, 0, 2}), 6, 2 * reach(10, 3)));
  EXPECT_TRUE(is(dot_under("operands=int8:row", x, {0, 0, 0, 2}), 6, 2 * reach(100, 3)));
  EXPECT_TRUE(is(dot_under("operands=int8:row", {5, 0, 5}, {1, 1, -2}), -5, 15 * 0x1p-11));
}

TEST(DeclaredBounds, Int8ErrorsOfEqualActivationsNeedNotCancel) {
  // An asymmetric quantizer gives 127 and -127 the same error, of half a step.
  std::vector<double> x(400, 127);
  std::fill_n(x.begin(), 200, -127);
  const std::vector<double> w(400, 1);
  EXPECT_GT(dot_under("operands=int8:row", x, w).bound, 400 * 0.5);
  EXPECT_TRUE(is(dot_under("operands=int8:16", x, w), 0, 1.2e-38));
  x[0] += 0x1p-10;
  EXPECT_LT(dot_under("operands=int8:row", x, w).bound, 50);
}

TEST(DeclaredBounds, WhatF16CannotHoldIsNotJudged) {
  EXPECT_EQ(dot_under("operands=f16", {7e4}, {1}).bound, HUGE_VAL);
  EXPECT_EQ(dot_under("sums=f16", {300, 300}, {300, -300}).bound, HUGE_VAL);
  EXPECT_EQ(dot_under("steps=f16", {300}, {300}).bound, HUGE_VAL);
  EXPECT_LT(dot_under("operands=bf16", {7e4}, {1}).bound, 300);
}

TEST(DeclaredBounds, F16SumsAreRelativeToAPartialSum) {
  const double x = 1 + 0x1p-20;
  std::vector<double> w(400, 1);
  std::fill_n(w.begin(), 200, -1);
  EXPECT_TRUE(is(dot_under("sums=f16", std::vector(400, x), w), 0, (8 + 4 * 20) * 0x1p-11 * 20 * x));
  EXPECT_TRUE(is(dot_under("sums=f16", std::vector(400, 1.0), w), 0, 1.2e-38));
}

TEST(DeclaredBounds, ATransformIsNeverExactAndMixesNeighbours) {
  EXPECT_TRUE(is(dot_under("sums=transformed", {1, 50}, {2, 0}), 2, one_rounding * (3 * 2 + 16 * 12 * 50 * 2)));
}

TEST(DeclaredBounds, AStepIsStored) {
  EXPECT_TRUE(is(dot_under("steps=bf16", {257}, {1}), 257, 1));
  EXPECT_TRUE(is(dot_under("steps=f16", {257}, {1}), 257, 1.2e-38));
  EXPECT_TRUE(is(dot_under("steps=f16", {2049}, {1}), 2049, 1));
}

TEST(DeclaredBounds, ApproximateFunctions) {
  const auto at = [](ActivationFunction fn, double x) {
    const auto bound = [&](std::string_view text) {
      return expected_at(0, Activation{.fn = fn}, {{{{1}}, {x}}}, under(text)).bound;
    };
    return bound("functions=1e-4:1e-6") - bound("default");
  };
  EXPECT_NEAR(at(ActivationFunction::logistic, 0), 0.5e-4 + 1e-6, 1e-12);
  EXPECT_NEAR(at(ActivationFunction::swish, 100), 100 * (1e-4 + 1e-6), 1e-12);
  EXPECT_EQ(at(ActivationFunction::square, 3), 0);

  const double p = 1 / (1 + std::exp(-1));
  EXPECT_TRUE(is(expected_at(0, Softmax{}, {{{{2}}, {1, 0}}}, under("functions=1e-3:0")), p, p * (1e-5 + 2e-3)));
  EXPECT_TRUE(is(expected_at(0, Softmax{}, {{{{2}}, {1, 1}}}, under("functions=1e-3:0")), 0.5, 0.5e-5));
}

template <class Element>
bool passes_under(std::string_view arithmetic, const Operation& operation, const std::vector<Values>& inputs,
                  Element output) {
  const StoredInputs stored(inputs);
  return judge(operation, stored.infos, stored.data(), &output, under(arithmetic)).passed;
}

TEST(DeclaredBounds, NearestAllowsOneRoundingBesideTheSpecifiedTwo) {
  // 29 / 4 is 7.25, and two roundings make it 8.
  const DataType int8 = DataType::qasymm8_signed;
  const std::vector<Values> inputs{{{{1, 1}, int8}, {29}}, {{{1, 1}, int8, {0.25F, 0}}, {1}}};
  for (const int code : {6, 7, 8, 9}) {
    EXPECT_EQ(passes_under("default", Matmul{}, inputs, static_cast<std::int8_t>(code)), code == 8);
    EXPECT_EQ(passes_under("rounding=nearest", Matmul{}, inputs, static_cast<std::int8_t>(code)),
              code == 7 || code == 8);
  }
}

TEST(DeclaredBounds, Ties) {
  const Reduce argmax{.fn = ReduceFunction::argmax, .axes = std::vector{0}};
  const std::vector<Values> line{{{{5}}, {7, 1, 7, 7, 2}}};
  for (std::int32_t index = -1; index <= 5; ++index) {
    EXPECT_EQ(passes_under("default", argmax, line, index), index == 0);
    EXPECT_EQ(passes_under("ties=last", argmax, line, index), index == 3);
    EXPECT_EQ(passes_under("ties=any", argmax, line, index), index == 0 || index == 2 || index == 3);
  }
}

TEST(DeclaredBounds, IgnoringSpecialValuesWidensNothingElse) {
  const Reduce sum{.fn = ReduceFunction::sum, .axes = std::vector{0}};
  const auto bound = [&](const Values& line) { return expected_at(0, sum, {line}, under("special=ignored")).bound; };
  EXPECT_EQ(bound({{{2}}, {NAN, 1}}), HUGE_VAL);
  EXPECT_EQ(bound({{{2}, DataType::s32}, {INT32_MAX, 1}}), HUGE_VAL);
  EXPECT_EQ(bound({{{2}, DataType::s32}, {INT32_MAX, -1}}), 0);
}

}  // namespace
}  // namespace opsweep::testing
