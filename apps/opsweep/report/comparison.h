// What changed from one report to another.
#pragma once

#include "report/report.h"

namespace opsweep {

enum class ChangeKind { new_failure, lost, slower, newly_known, less_headroom, fixed, faster };

constexpr std::array<std::string_view, 7> choice_names(ChangeKind /*tag*/) {
  return {"new_failures", "lost", "slower", "newly_known", "less_headroom", "fixed", "faster"};
}

struct Change {
  std::string id;
  std::string backend;
  std::string variant;
  std::string detail;  ///< For people.
  std::optional<Status> old_status{};
  std::optional<Status> new_status{};
  std::string repro{};
  /// Nanoseconds for a change of speed; error over bound for one of headroom.
  std::optional<std::array<double, 2>> values{};
  double noise = 0;  ///< As a share of the old time.
};

void fields(Change& c, auto& io) {
  for (std::string* text : {&c.id, &c.backend, &c.variant, &c.detail, &c.repro}) io.carry(*text);
  io.carry(c.old_status);
  io.carry(c.new_status);
  io.carry(c.values);
  io.carry(c.noise);
}

/// All the timings that both sides have of one backend.
struct BackendSpeed {
  std::string backend;
  std::size_t cases = 0;
  double ratio = 1;        ///< The geometric mean of new time over old.
  double noise = 0;        ///< As a share; the mean of the cases', weighted by their times.
  std::size_t unsure = 0;  ///< Cases that are slower by more than the threshold, but within their noise.
  double old_total_ns = 0;
  double new_total_ns = 0;
  /// The old and new times of the first cases that did not change, for a plot.
  std::vector<std::array<double, 2>> unchanged{};
};

struct Comparison {
  Context old_context;
  Context new_context;
  std::array<Spooled<Change>, choice_names(ChangeKind{}).size()>
      changes;  ///< Those with values have the largest first.
  std::vector<BackendSpeed> speeds;
  std::vector<std::string> errors;  ///< What is a regression in itself, such as another device.
  std::vector<std::string> warnings;
  std::uint64_t compared = 0;
  std::uint64_t added = 0;
  std::uint64_t still_failing = 0;

  Spooled<Change>& operator[](ChangeKind kind) { return changes.at(static_cast<std::size_t>(kind)); }
  const Spooled<Change>& operator[](ChangeKind kind) const { return changes.at(static_cast<std::size_t>(kind)); }
  [[nodiscard]] bool regressed() const;
};

struct CompareOptions {
  /// The first of each side gives the verdicts. The others are repeats of it, and give only timings.
  std::vector<std::string> old_paths;
  std::vector<std::string> new_paths;
  double threshold = 0.05;
  std::vector<std::string> allow_device_change;
};

/// Throws UsageError.
Comparison compare_reports(const CompareOptions& options);

}  // namespace opsweep
