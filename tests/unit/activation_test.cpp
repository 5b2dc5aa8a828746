#include <opsweep/ops/activation.h>

#include "operator_testing.h"

namespace opsweep::testing {
namespace {

using ActivationFn = ActivationFunction;

Values activation_input(DataType type, std::vector<double> elements, Quantization qinfo = {}) {
  return {{{static_cast<std::int64_t>(elements.size())}, type, qinfo}, std::move(elements)};
}

TEST(Activation, EachFunctionAtMinusTwoAndAHalfAndAtEight) {
  const std::vector<std::pair<ActivationFn, std::vector<double>>> table{
      {ActivationFn::relu, {0, 8}},
      {ActivationFn::bounded_relu, {0, 6}},
      {ActivationFn::lu_bounded_relu, {-1, 1}},
      {ActivationFn::leaky_relu, {-0.025, 8}},
      {ActivationFn::hard_swish, {-0.2083333, 8}},
      {ActivationFn::gelu, {-0.0155242, 8}},
      {ActivationFn::logistic, {0.0758582, 0.9996646}},
      {ActivationFn::tanh, {-0.9866143, 0.9999998}},
      {ActivationFn::soft_relu, {0.0788897, 8.0003354}},
      {ActivationFn::elu, {-0.917915, 8}},
      {ActivationFn::swish, {-0.1896455, 7.9973172}},
      {ActivationFn::linear, {-2.5, 8}},
      {ActivationFn::abs, {2.5, 8}},
      {ActivationFn::square, {6.25, 64}},
      {ActivationFn::sqrt, {NAN, 2.8284271}},
      {ActivationFn::identity, {-2.5, 8}}};
  for (const auto& [fn, wanted] : table) {
    SCOPED_TRACE(name_of(fn));
    expect_output(Activation{.fn = fn}, {activation_input(DataType::f32, {-2.5, 8})}, wanted, 1e-6, 2.5e-6);
  }
}

TEST(Activation, AIsTheOuterFactorAndBTheInner) {
  expect_output(Activation{.fn = ActivationFn::tanh, .a = 2, .b = 0.5F}, {activation_input(DataType::f32, {1})},
                {0.9242343}, 1e-6);
  expect_output(Activation{.fn = ActivationFn::linear, .a = 2, .b = 0.5F}, {activation_input(DataType::f32, {3})},
                {6.5});
}

TEST(Activation, KeepsExpInRange) {
  expect_output(Activation{.fn = ActivationFn::tanh}, {activation_input(DataType::f32, {50, 90})}, {1, 1}, 1e-6);
  expect_output(Activation{.fn = ActivationFn::tanh}, {activation_input(DataType::f16, {9})}, {1});
  expect_output(Activation{.fn = ActivationFn::logistic}, {activation_input(DataType::f32, {-90, 90})}, {8.2e-40, 1},
                1e-6, 8.2e-40);
}

TEST(Activation, AnInfinityGivesTheLimit) {
  const double inf = HUGE_VAL;
  for (const ActivationFn fn : {ActivationFn::relu, ActivationFn::hard_swish, ActivationFn::gelu,
                                ActivationFn::soft_relu, ActivationFn::swish}) {
    expect_output(Activation{.fn = fn}, {activation_input(DataType::f32, {-inf, inf, NAN})}, {0, inf, NAN});
  }
}

TEST(Activation, TheTailIsLikeTheBody) {
  // 256 / (1 + exp(-1)) = 187.15
  expect_output(Activation{.fn = ActivationFn::logistic},
                {activation_input(DataType::qasymm8, std::vector<double>(65, 138), {0.1F, 128})},
                std::vector<double>(65, 187));
}

TEST(Activation, AQuantizedNanIsRealZero) {
  expect_output(Activation{.fn = ActivationFn::sqrt}, {activation_input(DataType::qasymm8_signed, {-50, 16}, {1, 7})},
                {7, 10});
  expect_output(Activation{.fn = ActivationFn::sqrt}, {activation_input(DataType::qsymm16, {-50, 9})}, {0, 3});
}

TEST(Activation, RejectionsSayWhatWouldWork) {
  EXPECT_EQ(
      rejection(Activation{.fn = ActivationFn::tanh, .out_qinfo = Quantization{0.5F, 0}}, {{{8}, DataType::qasymm8}}),
      "activation: out_qinfo cannot be 0.5:0 here (use 0.0078125:128)");
  EXPECT_EQ(rejection(Activation{.fn = ActivationFn::lu_bounded_relu, .b = 2}, {{{8}, DataType::f32}}),
            "activation: the lower bound b = 2 is above the upper bound a = 1");
}

}  // namespace
}  // namespace opsweep::testing
