#include <gtest/gtest.h>
#include <opsweep/opsweep.h>

#include "harness/cases/case.h"
#include "operator_testing.h"

namespace opsweep::testing {
namespace {

/// factor * input + addend
CustomOperator scaled_sum(const std::string& name) {
  return {{name, "factor * input + addend", {{"input"}, {"addend"}}, {{"factor", ParamKind::real, "", 2.0F}}},
          [](const Params& /*params*/, const std::vector<TensorInfo>& inputs) {
            if (inputs[0] != inputs[1]) throw InvalidArgument("the inputs must be alike");
            return inputs[0];
          },
          [](const Params& params, const std::vector<TensorInfo>& inputs, const std::vector<const void*>& data,
             std::span<ExactValue> exact) {
            for (std::size_t i = 0; i < exact.size(); ++i) {
              const double product = params.get<float>("factor") * load_element(inputs[0].dtype, data[0], i);
              exact[i] = {product + load_element(inputs[1].dtype, data[1], i), 1e-3};
            }
          }};
}

TEST(CustomOperator, IsValidatedComputedAndJudged) {
  register_operator(scaled_sum("scaled_sum"));
  const Operation tripled("scaled_sum", {{"factor", 3.0F}});
  const std::vector<Values> inputs{{{{2}}, {1, 2}}, {{{2}}, {10, 20}}};
  EXPECT_EQ(compute(Backend::open("reference"), tripled, inputs), (std::vector<double>{13, 26}));
  EXPECT_THROW(compute(Backend::open("cpu"), tripled, inputs), Unsupported);
  EXPECT_EQ(rejection(tripled, {{{2}}, {{3}}}), "scaled_sum: the inputs must be alike");
  EXPECT_EQ(rejection({"scaled_sum", {{"factor", true}}}, {{{2}}, {{2}}}), "scaled_sum: factor cannot be true");

  const StoredInputs stored(inputs);
  const auto passes = [&](float second, Tolerance tolerance) {
    return judge(tripled, stored.infos, stored.data(), std::array{13.0F, second}.data(), {tolerance}).passed;
  };
  EXPECT_TRUE(passes(26.0009F, Tolerance::strict));
  EXPECT_FALSE(passes(26.002F, Tolerance::strict));
  EXPECT_TRUE(passes(26.002F, Tolerance::relaxed));
}

TEST(CustomOperator, HasCasesLikeAnyOther) {
  register_operator(scaled_sum("swept_sum"));
  const Case one = parse_case_id("swept_sum/factor=2/shape=3x5/dtype=f16/fill=spike");
  EXPECT_EQ(one.id, "swept_sum/dtype=f16/shape=3x5/fill=spike");
  const std::vector<HostTensor> inputs = make_inputs(one, 0);
  EXPECT_NE(inputs.at(0).get(0), inputs.at(1).get(0));
}

TEST(CustomOperator, AReferenceThatSkipsAnElementIsRefused) {
  CustomOperator lazy = scaled_sum("lazy_sum");
  lazy.reference = [](const auto& /*params*/, const auto& /*inputs*/, const auto& /*data*/, auto exact) {
    exact[0] = {0, 0};
  };
  register_operator(lazy);
  EXPECT_THROW(compute(Backend::open("reference"), {"lazy_sum", {}}, {{{{2}}, {0, 0}}, {{{2}}, {0, 0}}}),
               InvalidArgument);
}

TEST(CustomOperator, AnUnsoundDescriptionIsRefused) {
  EXPECT_THROW(register_operator(scaled_sum("softmax")), InvalidArgument);
  EXPECT_THROW(register_operator(scaled_sum("a/b")), InvalidArgument);
  CustomOperator unswitched = scaled_sum("unswitched");
  unswitched.info.inputs[1].enabled_by = "factor";
  EXPECT_THROW(register_operator(unswitched), InvalidArgument);
}

}  // namespace
}  // namespace opsweep::testing
