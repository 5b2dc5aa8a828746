// Pins the bounds of a transformer's operators, worked out by hand from their pages in the manual.
#include "bound_testing.h"

namespace opsweep::testing {
namespace {

/// By how much 1/sqrt of a value can grow if the value is too small by this share.
double growth_of_inverse_root(double share) { return (1 + 1e-6) / std::sqrt(1 - share); }

TEST(Bounds, RmsNorm) {
  // Two squares take 4 roundings to sum, 5 to divide, and 3 to meet epsilon.
  const double r = 3 / std::sqrt(12.5);
  EXPECT_TRUE(is(expected_at(0, RmsNorm{.epsilon = 0}, {{{{2}}, {3, 4}}}), r,
                 r * (growth_of_inverse_root(12 * one_rounding) - 1 + 2 * one_rounding)));
}

TEST(Bounds, LayerNorm) {
  const double of_mean = 9 * one_rounding * 2;
  const double of_variance = 12 * one_rounding + of_mean * (of_mean + 2);
  EXPECT_TRUE(is(expected_at(1, LayerNorm{.epsilon = 0}, {{{{2}}, {1, 3}}}), 1,
                 (1 + of_mean) * growth_of_inverse_root(of_variance) - 1 + 2 * one_rounding));
}

TEST(Bounds, Rope) {
  const Values pair{{{1, 1, 1, 2}}, {3, 4}};
  const auto at = [](double position) { return Values{{{1, 1}, DataType::s32}, {position}}; };
  EXPECT_TRUE(is(expected_at(0, Rope{.tables = true}, {pair, at(0), {{{1, 1}}, {0.5}}, {{{1, 1}}, {0.25}}}), 0.5,
                 3 * one_rounding * (1.5 + 1)));
  const double first = 3 * std::cos(1000);
  const double second = 4 * std::sin(1000);
  EXPECT_TRUE(is(expected_at(0, Rope{}, {pair, at(1000)}), first - second,
                 (3 + 4) * (4 * 0x1p-24 * 1000 + 1e-6) + 3 * one_rounding * (first + second)));
}

TEST(Bounds, Glu) {
  const std::vector<Values> inputs{{{{1}}, {3}}, {{{1}}, {2}}};
  EXPECT_TRUE(is(expected_at(0, Glu{GateFunction::relu}, inputs), 6, 2 * one_rounding * 6));
  const double r = 6 / (1 + std::exp(-2));
  EXPECT_TRUE(is(expected_at(0, Glu{GateFunction::swish}, inputs), r, (1e-6 + 2 * one_rounding) * r));
}

TEST(Bounds, Attention) {
  const auto mean_of_1_and_3 = [](DataType cache_type) {
    const TensorInfo cache{{1, 1, 2, 1}, cache_type};
    return expected_at(0, Attention{}, {{{{1, 1, 1, 1}}, {0}}, {cache, {1, 1}}, {cache, {1, 3}}});
  };
  // Both weights are 1, within `drift`. The weighted values add up to 4.
  const double drift = std::expm1(1e-6);
  const auto bound = [&](double of_sum) {
    return (4 * (drift + of_sum) + 2 * 2 * drift) / (2 - 2 * drift) + 5 * one_rounding * 2;
  };
  EXPECT_TRUE(is(mean_of_1_and_3(DataType::f32), 2, bound(4 * one_rounding + 0x1p-24)));
  EXPECT_TRUE(is(mean_of_1_and_3(DataType::bf16), 2, bound(4.5 * one_rounding + 0x1p-8)));
}

TEST(Bounds, MatmulOfNarrowFactors) {
  const double x = 0.1F;
  Values row{{{1, 16}}, std::vector(16, 0.0)};
  row.elements[0] = row.elements[1] = x;
  Values codes{{{1, 16}, DataType::uint4}, std::vector(16, 15.0)};
  codes.elements[1] = 3;
  // The weights are 7 and -5 times the scale.
  EXPECT_TRUE(is(expected_at(0, Matmul{.transpose_weights = true, .group = 16}, {row, codes, {{{1, 1}}, {0.75}}}),
                 1.5 * x, 4 * one_rounding * 9 * x));
  const Values halves{{{1, 2}, DataType::f16}, {1024, 0x1p-10}};
  const double r = 0x1p20 + 0x1p-20;
  EXPECT_TRUE(is(expected_at(0, Matmul{.transpose_weights = true, .out_dtype = DataType::f32}, {halves, halves}), r,
                 (4 + 2.0 / 4) * one_rounding * r));
}

TEST(Bounds, LaterFunctions) {
  const auto at = [](ActivationFunction fn, double x) { return expected_at(0, Activation{.fn = fn}, {{{{1}}, {x}}}); };
  EXPECT_TRUE(is(at(ActivationFunction::erf, 0.5), std::erf(0.5), 1e-6 * std::erf(0.5)));
  EXPECT_TRUE(is(at(ActivationFunction::exp, 10), std::exp(10), (1e-6 + 40 * one_rounding) * std::exp(10)));
  const Values huge_code{{{1}, DataType::qsymm16, {0.125F, 0}}, {8 * 709}};  // Its result overflows a double as a code.
  EXPECT_TRUE(is(expected_at(0, Activation{.fn = ActivationFunction::exp}, {huge_code}), 32767, 0.5));
  EXPECT_TRUE(is(at(ActivationFunction::gelu_tanh, -2), -0.04540230591, 2e-6));
  EXPECT_TRUE(is(expected_at(0, Binary{.fn = BinaryFunction::div}, {{{{1}}, {3}}, {{{1}}, {-2}}}), -1.5, 1.5e-6));
}

}  // namespace
}  // namespace opsweep::testing
