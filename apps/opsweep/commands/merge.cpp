#include "report/merge.h"

#include "commands/commands.h"
#include "commands/output_flags.h"
#include "report/summary.h"
#include "support/text.h"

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
  for (const std::string& warning : merged.warnings) fmt::print(stderr, "warning: {}\n", printable(warning));
  outputs.write(merged.report);
  fmt::print(outputs.console_stream(), "merged {} reports: {}\n", paths.size(), closing_line(merged.report));
  return 0;
}

}  // namespace opsweep::commands
