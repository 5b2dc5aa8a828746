#include <algorithm>

#include "commands/commands.h"
#include "commands/selection_flags.h"
#include "commands/sweep_command.h"
#include "report/speedups.h"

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
  line.integer("--jobs N", "For GPUs: workers that judge cases side by side, and take turns to time them (default 1)",
               sweep.backends.settings.jobs, 1, 512);
  std::string baseline;
  line.text("--baseline BACKEND",
            "Give the others' speed against it; a plugin within the relaxed bound is then timed too", baseline);
  line.parse();
  if (!baseline.empty()) {
    std::vector<std::string>& names = sweep.backends.names;
    if (std::ranges::find(names, baseline) == names.end()) {
      throw UsageError("--baseline {} must be one of those given with --backend{}", baseline,
                       suggestion(baseline, names));
    }
    sweep.backends.settings.relax_for_plugins = true;
    sweep.epilogue = [&](const Report& report) { return speedup_table(report, baseline); };
  }
  return sweep.execute(invocation);
}

}  // namespace opsweep::commands
