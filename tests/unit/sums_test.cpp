// The bounds of long sums: their sizes, and that the least accurate sound kernel, one running sum, stays within them.
#include <random>

#include "bound_testing.h"

namespace opsweep::testing {
namespace {

using Draw = std::function<double(std::size_t)>;

std::vector<double> drawn(std::size_t count, const Draw& draw) {
  std::vector<double> values(count);
  for (std::size_t k = 0; k < count; ++k) values[k] = static_cast<float>(draw(k));
  return values;
}

Expected sum_as_product(const std::vector<double>& terms, Tolerance tolerance = Tolerance::strict) {
  const auto depth = std::ssize(terms);
  return expected_at(0, Matmul{}, {{{{1, depth}}, terms}, {{{depth, 1}}, std::vector(terms.size(), 1.0)}}, {tolerance});
}

Expected reduced(ReduceFunction fn, const std::vector<double>& terms) {
  return expected_at(0, Reduce{.fn = fn, .axes = std::vector{0}}, {{{{std::ssize(terms)}}, terms}});
}

double alternating(std::size_t k) { return k % 2 == 0 ? 0.1 : -0.1; }

TEST(Sums, ALongOneHasALikelyBoundInWhichZerosDoNotCount) {
  const std::vector<double> terms = drawn(20'000, [](std::size_t k) { return k < 10'000 ? alternating(k) : 0; });
  EXPECT_TRUE(is(sum_as_product(terms), 0, (8 + 4 * 100) * one_rounding * 1000));
  EXPECT_TRUE(is(sum_as_product(terms, Tolerance::relaxed), 0, 16 * (8 + 4 * 100) * one_rounding * 1000));
}

TEST(Sums, EqualTermsHaveTheWorstCase) {
  EXPECT_TRUE(is(sum_as_product(std::vector(10'000, double{0.1F})), 1000, 10'002 * one_rounding * 1000));
}

TEST(Sums, MultiplesOfAPowerOfTwoAreExactUnderEveryToleranceWhileTheyFit) {
  EXPECT_LT(sum_as_product({0x1p21, 0x1p20, -0.25}, Tolerance::relaxed).bound, 1e-30);
  EXPECT_GT(sum_as_product({0x1p21, 0x1p21, -0.25}).bound, 0.25);
  EXPECT_LT(reduced(ReduceFunction::sum, {0x1p21, 0x1p20, -0.25}).bound, 1e-30);
}

TEST(Sums, AReductionMustBeBlockedWhereThatIsTighter) {
  EXPECT_TRUE(is(reduced(ReduceFunction::sum, drawn(100, alternating)), 0, (8 + 4 * 10) * one_rounding * 10));
  EXPECT_TRUE(is(reduced(ReduceFunction::sum, drawn(10'000, alternating)), 0, 1e-5 * 1000));
}

TEST(Sums, AMeanOfAMillionIntegersShowsOneOfThem) {
  const std::vector<double> terms = drawn(1'000'000, [](std::size_t k) { return k % 2 == 0 ? 3 : -3; });
  EXPECT_LT(reduced(ReduceFunction::mean, terms).bound, 0.5 / 1e6);
}

TEST(Sums, OneRunningSumIsWithinTheBoundOfAProduct) {
  std::mt19937 engine(1);  // NOLINT(cert-*): the test must repeat.
  const auto between = [&](double low, double high) {
    return low + (high - low) * 0x1p-32 * static_cast<double>(engine());
  };
  for (const std::size_t depth : {30, 300, 4096, 28'672}) {
    for (int round = 0; round < 10; ++round) {
      const std::array levels{between(0, 1), between(0, 1), between(0, 1)};
      const std::vector<Draw> kinds{[&](std::size_t /*k*/) { return between(-4, 4); },
                                    [&](std::size_t /*k*/) { return between(0, 4); },
                                    [&](std::size_t /*k*/) { return levels[0]; },
                                    [&](std::size_t /*k*/) { return levels.at(engine() % 3); },
                                    [&](std::size_t /*k*/) { return 1000 * levels[0] + between(0, 0.01); },
                                    [&](std::size_t k) { return k == 0 ? 1 : between(0, 5e-8); }};
      for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
        const std::vector<double> terms = drawn(depth, kinds[kind]);
        float sum = 0;
        for (const double term : terms) sum += static_cast<float>(term);
        const Expected expected = sum_as_product(terms);
        EXPECT_LE(std::abs(sum - expected.value), expected.bound) << "kind " << kind << " at depth " << depth;
      }
    }
  }
}

TEST(Sums, AnInfinityIsNotJudgedWhereTheOtherTermsMayOverflow) {
  EXPECT_TRUE(is(sum_as_product({HUGE_VAL, -1e38}), HUGE_VAL, 0));
  EXPECT_EQ(sum_as_product({HUGE_VAL, -3e38, -3e38}).bound, HUGE_VAL);
  EXPECT_EQ(sum_as_product({NAN, -3e38, -3e38}).bound, 0);
}

}  // namespace
}  // namespace opsweep::testing
