#include "harness/verdict/tally.h"

#include <gtest/gtest.h>
#include <opsweep/judge.h>
#include <opsweep/ops/softmax.h>

namespace opsweep {
namespace {

Tally tally_of(const std::vector<float>& got, const std::vector<Expected>& expected) {
  Tally tally;
  tally.add({DataType::f32, expected}, {{std::ssize(got)}}, got.data());
  return tally;
}

bool accepts(float got, double value, double bound) { return tally_of({got}, {{0, value, bound}}).wrong().count == 0; }

TEST(Tally, TheBoundIsInclusiveAndHasNoSlack) {
  EXPECT_TRUE(accepts(1.5F, 1, 0.5));
  EXPECT_FALSE(accepts(std::nextafter(1.5F, 2.0F), 1, 0.5));
  EXPECT_TRUE(accepts(-0.0F, 0, 0));
  EXPECT_FALSE(accepts(1, 1, NAN));
}

TEST(Tally, NonFiniteValuesMustMatch) {
  EXPECT_TRUE(accepts(NAN, NAN, 0));
  EXPECT_FALSE(accepts(NAN, 1, 1e30));
  EXPECT_FALSE(accepts(1, NAN, 1e30));
  EXPECT_FALSE(accepts(HUGE_VALF, -HUGE_VAL, 0));
  EXPECT_TRUE(accepts(HUGE_VALF, 3.4e38, 1e36));
  EXPECT_FALSE(accepts(HUGE_VALF, 3.4e38, 1e32));
}

TEST(Tally, AnUnjudgedElementCountsForNothing) {
  const Tally tally = tally_of({9, 1}, {{0, 1, HUGE_VAL}, {1, 1, 0}});
  EXPECT_EQ(tally.judged(), 1);
  EXPECT_EQ(tally.stats({2}).max_abs, 0);
}

TEST(Tally, BlocksMergeInAnyOrder) {
  const std::vector<float> got{2, 1, 0.5F, 1};
  Tally tally = tally_of(got, {{2, 1, 0.125}, {3, 1, 1}});
  tally.merge(tally_of(got, {{0, 1, 0.5}, {1, 1, 1}}));
  const ErrorStats stats = tally.stats({4});
  EXPECT_EQ(stats.mismatches, 2);
  EXPECT_EQ(stats.worst_ratio, 4);
  EXPECT_EQ(stats.max_abs, 1);
  EXPECT_EQ(stats.mean_signed, 0.125);
  EXPECT_EQ(stats.first_mismatches.at(0).index, Shape{0});
}

TEST(Tally, KnowsWhenAConstantWouldPass) {
  EXPECT_TRUE(tally_of({0, 0}, {{0, 1, 0.5}, {1, 2, 0.5}}).passes_a_constant());
  EXPECT_FALSE(tally_of({0, 0}, {{0, 1, 0.4}, {1, 2, 0.5}}).passes_a_constant());
}

TEST(Judge, GivesAUsersOutputItsVerdict) {
  const std::vector<float> logits{3, 3};
  std::vector<float> output{0.5F, 0.5F};
  EXPECT_TRUE(judge(Softmax{}, {{{2}}}, {logits.data()}, output.data()).passed);
  output[1] = 0.50001F;
  const Verdict verdict = judge(Softmax{}, {{{2}}}, {logits.data()}, output.data());
  EXPECT_FALSE(verdict.passed);
  EXPECT_EQ(verdict.wrong, 1);
  EXPECT_NEAR(verdict.worst_ratio, 2, 0.01);
  EXPECT_NE(verdict.reason.find("at [1] it gave 0.50001"), std::string::npos) << verdict.reason;
  EXPECT_TRUE(judge(Softmax{}, {{{2}}}, {logits.data()}, output.data(), {Tolerance::relaxed}).passed);
}

}  // namespace
}  // namespace opsweep
