#pragma once

#include <chrono>
#include <cstdio>

#include "report/report.h"

namespace opsweep {

/// A sweep as a person sees it. A terminal gets a progress bar and colour; a log gets plain lines.
class Console {
 public:
  explicit Console(std::FILE* stream);

  void start(const Context& context);
  /// Prints timings, and the first failures.
  void show(const Result& result);
  /// `share` is of the selection, from 0 to 1.
  void progress(double share);
  void note(std::string_view text);
  /// For text that is printable already.
  void print(std::string_view text);
  /// The table by operator and backend, and the closing line.
  void finish(const Report& report);

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] std::string coloured(std::string_view text, bool good) const;

  std::FILE* stream_;
  bool terminal_;
  bool colour_;
  bool bar_shown_ = false;
  Counts counts_;
  Clock::time_point started_ = Clock::now();
  Clock::time_point last_progress_ = started_;
};

/// The reason, the first mismatches and the repro command, a line each.
std::string describe_failure(const Result& result);

/// A paragraph for each cause of the failures, with its smallest case.
std::string describe_causes(const Report& report);

}  // namespace opsweep
