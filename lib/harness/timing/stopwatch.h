#pragma once

#include <map>
#include <tuple>

#include "harness/runner/runner.h"
#include "harness/timing/sampler.h"
#include "harness/verdict/result.h"

namespace opsweep {

enum class Cache { cold, warm };

constexpr std::array<std::string_view, 2> choice_names(Cache /*tag*/) { return {"cold", "warm"}; }

struct TimingOptions {
  Cache cache = Cache::cold;
  double max_seconds = 0.5;  ///< Of wall time, for one case on one backend.
  std::size_t most_samples = max_samples;
  int threads = 1;  ///< That host backends are given.
};

/// The samples that a runner takes in a row, on one set of tensors.
inline constexpr std::size_t samples_a_turn = 8;

/// How many sets of tensors a case that moves so many bytes is timed on. Near the size of a cache, which pages a
/// process happens to get changes the time by a quarter, and one set would hide that behind a tight spread.
std::size_t setup_count(const BackendInfo& backend, std::uint64_t bytes);

/// Times operators, and the copies that they are measured against.
class Stopwatch {
 public:
  using TakeSamples = std::function<std::vector<Controlled>(std::size_t count)>;

  explicit Stopwatch(TimingOptions options) : options_(options) {}

  [[nodiscard]] Timing time(const BackendInfo& backend, const TakeSamples& take, const Workload& work) const;

  /// Sets `timing` against the best copy that moves as many bytes, if there is room for one.
  void compare_with_copy(Runner& runner, Timing& timing);

  /// Sets the time of a product on the host against the processor's best rate for such factors.
  void compare_with_peak(DataType factors, Timing& timing);

 private:
  [[nodiscard]] double measure_copy(Runner& runner, std::uint64_t bytes) const;

  TimingOptions options_;
  /// By device, so that backends on the same hardware are set against the same copy.
  std::map<std::tuple<Memory, std::string, std::uint64_t>, double> copy_times_;
  std::map<DataType, double> peak_rates_;
};

}  // namespace opsweep
