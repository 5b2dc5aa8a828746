#include "commands/commands.h"
#include "commands/selection_flags.h"
#include "commands/sweep_command.h"

namespace opsweep::commands {

int run(const Invocation& invocation) {
  CommandLine line(invocation);
  SweepCommand sweep;
  add_selection_flags(line, sweep.selection);
  sweep.backends.add_to(line);
  sweep.backends.add_jobs(line);
  sweep.add_result_flags(line);
  line.parse();
  return sweep.execute(invocation);
}

}  // namespace opsweep::commands
