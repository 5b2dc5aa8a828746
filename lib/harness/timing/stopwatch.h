#pragma once

#include <map>
#include <tuple>

#include "harness/trial/buffer_pool.h"
#include "harness/verdict/result.h"

namespace opsweep {

enum class Cache { cold, warm };

constexpr std::array<std::string_view, 2> choice_names(Cache /*tag*/) { return {"cold", "warm"}; }

struct TimingOptions {
  Cache cache = Cache::cold;
  double max_seconds = 0.5;  ///< Of wall time, for one case on one backend.
};

struct Setup {
  PreparedOperator prepared;
  std::vector<Tensor> inputs;
  Tensor output;
};

/// How many setups a case that moves so many bytes is timed on. Near the size of a cache, which pages a process
/// happens to get changes the time by a quarter, and one setup would hide that behind a tight spread.
int setup_count(const BackendInfo& backend, std::uint64_t bytes);

/// Times operators, and the copies that they are measured against.
class Stopwatch {
 public:
  explicit Stopwatch(TimingOptions options) : options_(options) {}

  /// The samples are shared among `setups`, which differ only in where their memory lies.
  [[nodiscard]] Timing time(const Backend& backend, const std::vector<Setup>& setups, const Workload& work) const;

  /// Nanoseconds for the best copy that moves as many bytes; empty if there is no room for one.
  std::optional<double> copy_time(BufferPool& pool, std::uint64_t bytes);

 private:
  [[nodiscard]] double measure_copy(BufferPool& pool, std::uint64_t bytes) const;

  TimingOptions options_;
  /// By device, so that backends on the same hardware are set against the same copy.
  std::map<std::tuple<Memory, std::string, std::uint64_t>, double> copy_times_;
};

}  // namespace opsweep
