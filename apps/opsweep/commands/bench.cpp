#include "commands/commands.h"
#include "commands/selection_flags.h"
#include "commands/sweep_command.h"

namespace opsweep::commands {

int bench(const Invocation& invocation) {
  CommandLine line(invocation);
  SweepCommand sweep;
  sweep.selection.default_mode = Mode::benchmark;
  sweep.selection.skip_rejected = true;
  add_selection_flags(line, sweep.selection);
  sweep.backends.add_to(line);
  sweep.add_result_flags(line);
  sweep.backends.add_timing(line);
  line.parse();
  return sweep.execute(invocation);
}

}  // namespace opsweep::commands
