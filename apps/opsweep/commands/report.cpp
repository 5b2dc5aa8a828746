#include <algorithm>
#include <utility>

#include "commands/commands.h"
#include "commands/output_flags.h"
#include "report/console.h"
#include "report/html.h"
#include "report/merge.h"
#include "report/report_file.h"
#include "report/summary.h"
#include "report/support.h"
#include "support/text.h"

namespace opsweep::commands {
namespace {

/// Only the newest is kept whole, so that a year of nights fits in memory.
void write_trends(const std::vector<std::string>& paths, Report newest, const std::string& html) {
  std::vector<Night> nights{night_of(newest)};
  for (std::size_t i = 1; i < paths.size(); ++i) {
    Report next = read_report(paths[i]);
    nights.push_back(night_of(next));
    if (next.context.date >= newest.context.date) newest = std::move(next);
  }
  std::ranges::stable_sort(nights, {}, [](const Night& night) { return night.context.date; });
  write_html(html, newest, nights);
}

}  // namespace

int report(const Invocation& invocation) {
  CommandLine line(invocation);
  std::vector<std::string> paths;
  OutputFlags outputs;
  line.positionals("REPORT", "A report, or the shards of one; for --html, several runs give trends", paths);
  outputs.add_to(line);
  line.parse();
  if (paths.empty()) throw UsageError("write it as: opsweep report R.json --html R.html");
  outputs.check(paths);

  Report report = read_report(paths[0]);
  const bool are_shards = paths.size() > 1 && report.context.shard.count > 1;
  if (are_shards) {
    report = {};
    report = merge_reports(paths, {}).report;
  } else if (paths.size() > 1) {
    const std::string html = std::exchange(outputs.html, "");
    if (html.empty() || outputs.any())
      throw UsageError("only --html takes several runs; to join parts of one, use opsweep merge with the same flags");
    write_trends(paths, std::move(report), html);
    return 0;
  } else if (report.complete && has_journal(paths[0])) {
    Console(stderr).note("warning: " + stale_warning(paths[0]));
  }

  outputs.write(report);
  if (!outputs.any()) {
    fmt::print("{}{}\n", describe_causes(report), format_table(summary_rows(report), 2));
    for (const std::string& remark : remarks(report)) fmt::print("{}\n", printable(remark));
    fmt::print("{}{}\n", closing_line(report), report.complete ? "" : "; stopped before the end");
  }
  if (are_shards) require_some_support(report);
  return 0;
}

}  // namespace opsweep::commands
