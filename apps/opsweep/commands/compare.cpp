#include "commands/commands.h"
#include "commands/output_flags.h"
#include "io/files.h"
#include "report/comparison_text.h"
#include "report/console.h"
#include "support/text.h"
#include "support/value_text.h"

namespace opsweep::commands {
namespace {

double parse_threshold(std::string_view typed) {
  std::string_view text = trim(typed);
  const bool has_sign = text.ends_with('%');
  if (has_sign) text.remove_suffix(1);
  const double percent = parse_number(text);
  if (!(percent >= 0)) throw UsageError("{} is below 0", in_quotes(typed));
  if (!has_sign && percent > 0 && percent < 1)
    throw UsageError("{} is ambiguous: write {:g}% or {:g}%", in_quotes(typed), 100 * percent, percent);
  return percent / 100;
}

}  // namespace

int compare(const Invocation& invocation) {
  CommandLine line(invocation);
  CompareOptions options;
  std::vector<std::string> paths;
  std::string json;
  std::string markdown;
  std::string html;
  line.positionals("OLD_AND_NEW", "Two reports", paths);
  line.value("--threshold PERCENT", "The least change of time, or of error over bound, that counts (default 5%)",
             [&](const std::string& text) { options.threshold = parse_threshold(text); });
  line.list("--allow-device-change NAME,...", "Accept another device behind these backends, or `all`",
            options.allow_device_change);
  line.values("--old-repeat FILE", "Another bench of the old build; the quietest timing of each case is used",
              [&](const std::string& file) { options.old_paths.push_back(file); });
  line.values("--new-repeat FILE", "The same for the new build",
              [&](const std::string& file) { options.new_paths.push_back(file); });
  line.section("Reports");
  line.text("--json FILE", "Every change; - is the standard output, here and below", json);
  line.text("--markdown FILE", "A summary for a CI job", markdown);
  line.text("--html FILE", "One page that works offline", html);
  line.parse();
  if (paths.size() != 2) throw UsageError("write it as: opsweep compare OLD.json NEW.json");
  options.old_paths.insert(options.old_paths.begin(), paths[0]);
  options.new_paths.insert(options.new_paths.begin(), paths[1]);
  paths = options.old_paths;
  paths.insert(paths.end(), options.new_paths.begin(), options.new_paths.end());
  check_outputs({json, markdown, html}, paths);

  const Comparison comparison = compare_reports(options);
  Console(json == "-" || markdown == "-" || html == "-" ? stderr : stdout).print(comparison_text(comparison));
  if (!json.empty()) write_comparison_json(json, comparison);
  if (!markdown.empty()) write_file(markdown, comparison_markdown(comparison));
  if (!html.empty()) write_comparison_html(html, comparison);
  return comparison.regressed() ? 1 : 0;
}

}  // namespace opsweep::commands
