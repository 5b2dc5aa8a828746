#pragma once

#include <chrono>
#include <set>

#include "io/files.h"
#include "resume/earlier_results.h"
#include "workers/sweep.h"

namespace opsweep {

/// Keeps a sweep's results beside its report as they arrive, so that another process can finish it.
///
/// A case that was running when the program died is a suspect, and runs again alone. If the program dies then, the
/// case is a crash. The journal is synced only now and then, so after a reboot any case since may have been running:
/// all of those are suspects. A finished case runs again if its files have changed, or if SIGKILL ended it.
class Journal {
 public:
  using Note = std::function<void(const std::string&)>;

  /// With `resume` it takes up the journal, or else the report, and gives `context` the date of that sweep.
  /// Throws UsageError if that was another sweep, or is still running.
  Journal(const std::string& report_path, Context& context, bool resume, const Note& note);

  /// As run_sweep, but a case with earlier results is not run: the hook just gets those.
  bool run(const CaseSource& source, const Settings& settings, const SweepHooks& hooks);

  /// Call once a complete report is on the disk.
  void remove() const;

 private:
  using Clock = std::chrono::steady_clock;

  bool replay(Context& context);
  bool adopt_report(const std::string& report_path, Context& context, const Note& note);
  void set_aside(const Note& note);
  void count_death();

  std::vector<Result> earlier_results(const SweepCase& one, const Settings& settings);
  void record_start(const std::string& name, bool alone);
  void record_results(const std::string& name, const std::vector<Result>& results);

  std::string path_;
  LineLog log_;
  EarlierResults done_;
  std::map<std::string, bool> running_;  ///< While replaying: whether each was a suspect.
  std::set<std::string> suspects_;
  std::set<std::string> culprits_;
  bool died_ = false;
  bool rebooted_ = false;
  std::size_t unsynced_starts_ = 0;
  Clock::time_point synced_at_ = Clock::now();
};

/// Whether a sweep to this report died, or still runs, with results that only its journal has.
bool was_killed(const std::string& report_path);

}  // namespace opsweep
