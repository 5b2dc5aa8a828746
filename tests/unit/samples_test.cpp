// Which samples make up a time.
#include <gtest/gtest.h>

#include "harness/timing/quiet_samples.h"
#include "harness/timing/sampler.h"
#include "harness/timing/statistics.h"

namespace opsweep {
namespace {

/// Each run is a count, a time and a control.
std::vector<Controlled> samples_of(std::initializer_list<std::tuple<std::size_t, double, double>> runs) {
  std::vector<Controlled> all;
  for (const auto& [count, time, control] : runs) all.insert(all.end(), count, {time, control});
  return all;
}

TEST(Samples, ThoseOfADisturbedCoreAreLeftOut) {
  const QuietSamples kept = keep_quietest(samples_of({{50, 9, 150}, {12, 5, 100}}));
  EXPECT_EQ(kept.times, std::vector<double>(12, 5));
  EXPECT_EQ(kept.control_ns, 100);
}

TEST(Samples, ARareFastStateIsNotTaken) {
  EXPECT_EQ(keep_quietest(samples_of({{9, 1, 50}, {20, 5, 100}})).times, std::vector<double>(20, 5));
}

TEST(Samples, AKernelsOwnSlowRunsStay) {
  EXPECT_EQ(quartiles(keep_quietest(samples_of({{10, 5, 100}, {30, 500, 101}})).times).median, 500);
}

TEST(Samples, AllAreKeptWhereNoStateIsSteady) {
  EXPECT_EQ(keep_quietest(samples_of({{4, 1, 100}, {4, 2, 200}, {4, 3, 300}})).times.size(), 12);
}

TEST(Samples, TheirNumberIsCapped) { EXPECT_EQ(keep_quietest(samples_of({{1000, 5, 100}})).times.size(), max_samples); }

TEST(Samples, QuartilesInterpolateAsNumpyDoes) {
  const Quartiles spread = quartiles({4, 1, 3, 2});
  EXPECT_EQ(std::tuple(spread.q1, spread.median, spread.q3), std::tuple(1.75, 2.5, 3.25));
}

}  // namespace
}  // namespace opsweep
