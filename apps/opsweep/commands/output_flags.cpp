#include "commands/output_flags.h"

#include <algorithm>
#include <csignal>

#include "io/files.h"
#include "report/benchmark_json.h"
#include "report/html.h"
#include "report/junit.h"
#include "report/known_file.h"
#include "report/markdown.h"
#include "report/report_file.h"

namespace opsweep {

void check_outputs(const std::vector<std::string>& outputs, std::vector<std::string> inputs) {
  const std::size_t input_count = inputs.size();
  for (const std::string& path : outputs) {
    if (path.empty()) continue;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!same_file(path, inputs[i])) continue;
      if (i < input_count) throw UsageError("{} is an input, and would be overwritten", path);
      throw UsageError("two reports cannot both go to {}", path);
    }
    check_writable(inputs.emplace_back(path));
    // `| head` must not end the program before the file is written, and leave an older one in its place.
    if (path != "-") std::signal(SIGPIPE, SIG_IGN);
  }
}

void OutputFlags::add_to(CommandLine& line) {
  line.section("Reports");
  line.text("--json FILE", "The full report; - is the standard output, here and below", json);
  line.text("--html FILE", "One page that works offline", html);
  line.text("--junit FILE", "JUnit XML; over 25 MB it goes on in NAME.part2.xml and so on", junit);
  line.text("--benchmark-json FILE", "The timings, as Google Benchmark writes them", benchmark_json);
  line.text("--markdown FILE", "A summary for a CI job", markdown);
  line.text("--write-known FILE", "These failures, as a file for --known", known);
}

bool OutputFlags::any() const { return !std::ranges::all_of(paths(), &std::string::empty); }

void OutputFlags::write(const Report& report) const {
  // The JSON comes first: all the others can be made from it.
  if (!json.empty()) write_report(json, report);
  if (!html.empty()) write_html(html, report, {});
  if (!junit.empty()) write_junit(junit, report);
  if (!benchmark_json.empty()) write_benchmark_json(benchmark_json, report);
  if (!markdown.empty()) write_file(markdown, report_markdown(report));
  if (!known.empty()) write_known_failures(known, report);
}

std::FILE* OutputFlags::console_stream() const { return std::ranges::count(paths(), "-") > 0 ? stderr : stdout; }

}  // namespace opsweep
