#include "commands/commands.h"
#include "commands/selection_flags.h"
#include "commands/sweep_command.h"

namespace opsweep::commands {

int check(const Invocation& invocation) {
  CommandLine line(invocation);
  SweepCommand sweep;
  std::vector<std::string>& targets = sweep.selection.targets;
  line.positionals("DIR", "The vector folder, then any operators or ids to pick from it", targets);
  add_filter_flags(line, sweep.selection);
  add_operator_file_flag(line);
  sweep.backends.add_tolerance(line);
  line.flag("--skip-missing", "Count a case whose output is not there as unsupported",
            sweep.backends.settings.skip_missing);
  sweep.backends.add_jobs(line);
  sweep.add_result_flags(line);
  line.parse();
  if (targets.empty() || targets.front().empty()) throw UsageError("check needs a vector folder: opsweep check DIR");
  sweep.selection.vectors = targets.front();
  targets.erase(targets.begin());
  sweep.backends.names = {std::string(files_backend)};
  return sweep.execute(invocation);
}

}  // namespace opsweep::commands
