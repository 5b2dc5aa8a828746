#pragma once

#include "commands/backend_flags.h"
#include "commands/output_flags.h"
#include "io/known_failures.h"
#include "select/selection.h"

namespace opsweep {

/// What `run`, `bench` and `check` share: select, sweep, report, and give the exit code.
class SweepCommand {
 public:
  SelectionOptions selection;
  BackendFlags backends;
  /// Text to print after the summary.
  std::function<std::string(const Report&)> epilogue;

  /// The flags for what happens to results.
  void add_result_flags(CommandLine& line);

  int execute(const Invocation& invocation);

 private:
  [[nodiscard]] Context make_context(const Invocation& invocation, const Selection& cases,
                                     const FoundBackends& found) const;
  /// Fills in what the selection and the settings take from each other.
  void reconcile_flags(const Invocation& invocation);
  void check_result_flags() const;
  [[nodiscard]] int exit_code(const Report& report) const;

  OutputFlags outputs_;
  std::map<std::string, std::string> labels_;
  KnownFailures known_;
  std::vector<std::string> known_files_;
  std::string rerun_report_;
  bool require_support_ = false;
  bool fail_fast_ = false;
  bool resume_ = false;
};

}  // namespace opsweep
