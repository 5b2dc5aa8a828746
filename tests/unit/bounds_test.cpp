// Pins the size of each operator's bound, worked out by hand from the manual. A bound that grows fails here, where
// a sweep would stay green.
#include <gtest/gtest.h>
#include <opsweep/opsweep.h>

#include "bound_testing.h"

namespace opsweep::testing {
namespace {

TEST(Bounds, Softmax) {
  const Values logits{{{2}}, {0, -2}};
  const double low = 1 / (1 + std::exp(2));
  EXPECT_TRUE(is(expected_at(0, Softmax{}, {logits}), 1 - low, 1e-5 * (1 - low)));
  EXPECT_TRUE(is(expected_at(1, Softmax{}, {logits}), low, (1e-5 + 4 * one_rounding * 2) * low));
  EXPECT_TRUE(is(expected_at(0, Softmax{}, {logits}, {Tolerance::relaxed}), 1 - low, 16e-5 * (1 - low)));
}

TEST(Bounds, SoftmaxWhereFloat32RunsOut) {
  const auto at_peak = [](float beta, double far) {
    return expected_at(0, Softmax{.beta = beta}, {{{{2}}, {far, -far}}});
  };
  // The difference overflows: it loses a term of e^-0.4 from the sum, or of e^-400.
  EXPECT_EQ(at_peak(1e-39F, 2e38).bound, HUGE_VAL);
  EXPECT_TRUE(is(at_peak(1e-36F, 2e38), 1, 1e-5));
  // A flushed beta gives 1/2.
  const double share = 1 / (1 + std::exp(-0x1p-5));
  EXPECT_TRUE(is(at_peak(0x1p-130F, 0x1p124), share, (1e-5 + (2 * share - 1)) * share));
}

TEST(Bounds, LogSoftmax) {
  const Values logits{{{2}}, {0, -2}};
  const double log_sum = std::log1p(std::exp(-2));
  EXPECT_TRUE(is(expected_at(0, LogSoftmax{}, {logits}), -log_sum, 1e-5));
  EXPECT_TRUE(is(expected_at(1, LogSoftmax{}, {logits}), -2 - log_sum, 1e-5 * (2 + log_sum)));
}

TEST(Bounds, Activation) {
  const auto at = [](ActivationFunction fn, double x, DataType type = DataType::f32) {
    return expected_at(0, Activation{.fn = fn}, {{{{1}, type}, {x}}});
  };
  const double logistic = 1 / (1 + std::exp(10));
  EXPECT_TRUE(is(at(ActivationFunction::relu, 3), 3, 0));
  EXPECT_TRUE(is(at(ActivationFunction::square, 3), 9, 9e-6));
  EXPECT_TRUE(is(at(ActivationFunction::hard_swish, -2), -1.0 / 3, 2e-6));
  EXPECT_TRUE(is(at(ActivationFunction::logistic, -10), logistic, (1e-6 + 40 * one_rounding) * logistic));
  // From 8 to 16, f16 has steps of 2^-7.
  EXPECT_TRUE(is(at(ActivationFunction::square, 3, DataType::f16), 9, 9e-6 + 0x1p-8));
}

TEST(Bounds, Binary) {
  const std::vector<Values> operands{{{{1}}, {3}}, {{{1}}, {-2}}};
  EXPECT_TRUE(is(expected_at(0, Binary{.fn = BinaryFunction::add}, operands), 1, 5e-6));
  EXPECT_TRUE(is(expected_at(0, Binary{.fn = BinaryFunction::mul}, operands), -6, 6e-6));
}

TEST(Bounds, QuantizeAndDequantize) {
  const auto quantized = [](float scale) {
    return expected_at(0, Quantize{.out_dtype = DataType::qasymm8, .out_qinfo = {{scale, 10}}}, {{{{1}}, {16}}});
  };
  EXPECT_TRUE(is(quantized(0.5F), 42, 0));
  EXPECT_TRUE(is(quantized(5), 13.2, 0.5 + 4 * one_rounding * 13.2));
  EXPECT_TRUE(is(expected_at(0, Dequantize{}, {{{{1}, DataType::qasymm8, {3, 10}}, {14}}}), 12, 12e-6));
}

TEST(Bounds, RequantizeIsExactUnlessRelaxed) {
  const Requantize eighth{.out_dtype = DataType::qasymm8, .multiplier = 1 << 30, .shift = 2};
  const Values sum{{{1}, DataType::s32}, {81}};
  EXPECT_TRUE(is(expected_at(0, eighth, {sum}), 10, 0));
  EXPECT_TRUE(is(expected_at(0, eighth, {sum}, {Tolerance::relaxed}), 10, 1));
}

TEST(Bounds, ReshapeKeepsBitsUnderEveryTolerance) {
  EXPECT_TRUE(is(expected_at(0, Reshape{}, {{{{1}}, {1}}}, {Tolerance::half}), 0x3F800000, 0));
}

TEST(Bounds, Reduce) {
  const auto over = [](ReduceFunction fn, const std::vector<double>& line) {
    return expected_at(0, Reduce{.fn = fn, .axes = std::vector{0}}, {{{{2}}, line}});
  };
  EXPECT_TRUE(is(over(ReduceFunction::sum, {1.1F, -2.3F}), double{1.1F} - 2.3F, 4 * one_rounding * 3.4));
  EXPECT_TRUE(is(over(ReduceFunction::sum, {1, -3}), -2, 1.2e-38));
  EXPECT_TRUE(is(over(ReduceFunction::prod, {1.5, 3}), 4.5, 4 * one_rounding * 4.5));
  EXPECT_TRUE(is(over(ReduceFunction::argmax, {1, 3}), 1, 0));
}

TEST(Bounds, Pool2d) {
  const auto pooled = [](PoolFunction fn) {
    return expected_at(0, Pool2d{.fn = fn, .window = {{1, 2}}}, {{{{1, 1, 2, 1}}, {1.1F, -2.3F}}});
  };
  EXPECT_TRUE(is(pooled(PoolFunction::average), -0.6, one_rounding * (4 * 1.7 + 5 * 0.6)));
  EXPECT_TRUE(is(pooled(PoolFunction::max), 1.1F, 0));
}

TEST(Bounds, Products) {
  const std::vector<double> a{1.1F, -2.3F};
  const std::vector<double> b{3, 1};
  const double bound = one_rounding * (2 + 2) * 5.6;
  EXPECT_TRUE(is(expected_at(0, Matmul{}, {{{{1, 2}}, a}, {{{2, 1}}, b}}), 1, bound));
  EXPECT_TRUE(is(expected_at(0, Conv2d{}, {{{{1, 1, 1, 2}}, a}, {{{1, 1, 1, 2}}, b}}), 1, bound));
  const DataType int8 = DataType::qasymm8_signed;
  EXPECT_TRUE(is(expected_at(0, Matmul{}, {{{{1, 2}, int8}, {5, -2}}, {{{2, 1}, int8}, b}}), 13, 0));
}

TEST(Bounds, RoiAlign) {
  const Values image{{{1, 1, 4, 4}}, std::vector<double>(16, 3)};
  const RoiAlign align{.pooled = {{1, 1}}, .sampling_ratio = 1};
  EXPECT_TRUE(is(expected_at(0, align, {image, {{{1, 5}}, {0, 1, 1, 2, 2}}}), 3, (2e-6 + 4e-7 * (4 + 4)) * 3));
}

TEST(Bounds, RoiAlignIsNotJudgedWhereItsSamplesOverflow) {
  const auto of_four_samples = [](double pixel) {
    return expected_at(0, RoiAlign{.pooled = {{1, 1}}, .sampling_ratio = 2},
                       {{{{1, 1, 4, 4}}, std::vector<double>(16, pixel)}, {{{1, 5}}, {0, 1, 1, 2, 2}}});
  };
  EXPECT_LT(of_four_samples(8e37).bound, 1e33);
  EXPECT_EQ(of_four_samples(9e37).bound, HUGE_VAL);
}

TEST(Bounds, BboxTransform) {
  // With no deltas, x2 is 21, and that is the largest magnitude on its axis.
  const std::vector<Values> inputs{{{{1, 4}}, {10, 10, 20, 20}}, {{{1, 4}}, {0, 0, 0, 0}}};
  EXPECT_TRUE(is(expected_at(0, BboxTransform{.img_width = 100, .img_height = 100}, inputs), 10, 21e-5));
  const BboxTransform tiny_x_weight{.img_width = 100, .img_height = 100, .weights = {1e-40F, 1, 1, 1}};
  EXPECT_EQ(expected_at(0, tiny_x_weight, inputs).bound, HUGE_VAL);
  EXPECT_TRUE(is(expected_at(1, tiny_x_weight, inputs), 10, 21e-5));
}

}  // namespace
}  // namespace opsweep::testing
