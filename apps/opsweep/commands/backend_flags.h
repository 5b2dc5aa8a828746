#pragma once

#include "commands/command_line.h"
#include "workers/backends.h"

namespace opsweep {

/// The flags that fill Settings: which backends, and how cases are run and judged on them.
class BackendFlags {
 public:
  Settings settings;
  std::vector<std::string> names;
  std::vector<std::string> default_names;  ///< In place of cpu and cl.

  /// --tolerance and --arithmetic.
  void add_tolerance(CommandLine& line);
  void set_arithmetic(const std::string& text);
  /// Those, and all that a command needs to run cases on backends.
  void add_to(CommandLine& line);
  /// --jobs. A command without it runs one worker.
  void add_jobs(CommandLine& line);
  /// --cache and --max-time.
  void add_timing(CommandLine& line, double default_seconds = TimingOptions{}.max_seconds);

  /// The operators that the plugins have kernels for, if all are Python files. Otherwise none.
  [[nodiscard]] std::vector<std::string> operators_of_plugins() const;

  /// Call after parsing. Pins this process, finds the backends and completes `settings`.
  FoundBackends resolve();

 private:
  std::vector<std::string> plugin_files_;
  std::string cpus_;
};

/// The value of --arithmetic. Throws UsageError.
Arithmetic typed_arithmetic(const std::string& text);

}  // namespace opsweep
