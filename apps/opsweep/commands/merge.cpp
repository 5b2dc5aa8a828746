#include "report/merge.h"

#include "commands/commands.h"
#include "commands/output_flags.h"
#include "report/console.h"
#include "report/summary.h"
#include "report/support.h"

namespace opsweep::commands {

int merge(const Invocation& invocation) {
  CommandLine line(invocation);
  std::vector<std::string> paths;
  MergeOptions options;
  OutputFlags outputs;
  line.positionals("REPORT", "The shards of a sweep, or sweeps that share no result", paths);
  line.flag("--partial", "With parts missing or unfinished, write an incomplete report", options.partial);
  line.flag("--allow-build-change", "Accept parts that ran other binaries", options.allow_build_change);
  line.list("--allow-device-change NAME,...", "Accept another device or driver behind these backends, or `all`",
            options.allow_device_change);
  outputs.add_to(line);
  line.parse();
  if (paths.empty() || !outputs.any()) throw UsageError("write it as: opsweep merge A.json B.json --json ALL.json");
  outputs.check(paths);

  const Merged merged = merge_reports(paths, options);
  outputs.write(merged.report);
  for (const std::string& warning : merged.warnings) Console(stderr).note("warning: " + warning);
  Console(outputs.console_stream())
      .note(fmt::format("merged {} reports: {}", paths.size(), closing_line(merged.report)));
  if (merged.report.complete) require_some_support(merged.report);
  return 0;
}

}  // namespace opsweep::commands
