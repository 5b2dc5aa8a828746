#include "harness/timing/sampler.h"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>

namespace opsweep {
namespace {

/// The samples are kept here, so Google Benchmark's own figures go nowhere.
class SilentReporter final : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& /*runs*/) override {}
};

}  // namespace

std::vector<double> collect_samples(const std::function<double()>& sample, double seconds, std::size_t most) {
  // Under manual timing the loop has no cap on wall time and cannot be left, so a pilot sizes it.
  // The pilot also warms up clocks and code, and stands as the only sample if it used all the time.
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  double pilot = 0;
  double pilots = 0;
  double elapsed = 0;
  while (pilots == 0 || (pilots < max_pilots && elapsed < seconds / 10)) {
    pilot = sample();
    ++pilots;
    elapsed = std::chrono::duration<double>(Clock::now() - start).count();
  }
  const auto count = static_cast<benchmark::IterationCount>(
      std::clamp((seconds - elapsed) / elapsed * pilots, 0.0, static_cast<double>(most)));
  if (count == 0) return {pilot};

  std::vector<double> samples;
  const auto loop = [&](benchmark::State& state) {
    for ([[maybe_unused]] auto iteration : state) state.SetIterationTime(samples.emplace_back(sample()) * 1e-9);
  };
  benchmark::ClearRegisteredBenchmarks();
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library owns what is registered
  benchmark::RegisterBenchmark("sample", loop)->UseManualTime()->Iterations(count)->Repetitions(1);
  SilentReporter reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter, "sample");  // Without a filter it would obey BENCHMARK_FILTER.
  return samples.empty() ? std::vector{pilot} : samples;
}

}  // namespace opsweep
