#include "report/markdown.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/arithmetic_notes.h"
#include "report/causes.h"
#include "report/summary.h"
#include "report/timing_text.h"
#include "support/text.h"

namespace opsweep {
namespace {

/// A table is cut at its bars before code spans are looked for.
std::string cell_of(std::string_view text) {
  std::string cell;
  for (const char letter : markdown_code(text)) cell.append(letter == '|' ? "\\" : "").push_back(letter);
  return cell;
}

std::string circumstances(const Context& context) {
  std::string text = fmt::format("- {}, seed {}, tolerance {}{}\n", markdown_code(context.date), context.seed,
                                 markdown_code(context.tolerance),
                                 context.arithmetic.empty() ? "" : ", arithmetic " + markdown_code(context.arithmetic));
  for (const BackendInfo& backend : context.backends) {
    text += fmt::format("- {}: {} {}{}\n", markdown_code(backend.name), markdown_code(backend.device),
                        markdown_code(backend.driver), backend.emulated ? " (emulated)" : "");
  }
  for (const auto& [key, value] : context.labels)
    text += fmt::format("- {}\n", markdown_code(fmt::format("{}={}", key, value)));
  return text;
}

}  // namespace

std::string markdown_code(std::string_view text) {
  if (text.empty()) return "";
  constexpr std::size_t most_bytes = 2000;
  std::string shown = printable(valid_utf8(text.substr(0, most_bytes))) + (text.size() > most_bytes ? "..." : "");
  std::ranges::replace(shown, '\n', ' ');
  std::string fence = "`";
  while (shown.find(fence) != std::string::npos) fence += '`';
  const char* gap = fence.size() > 1 ? " " : "";
  return fence + gap + shown + gap + fence;
}

std::string MarkdownTable::section(std::string_view title, std::size_t text_columns) const {
  if (count_ == 0) return "";
  std::string text = fmt::format("\n### {}\n\n| {} |\n|", title, join(heading_, " | "));
  for (std::size_t i = 0; i < heading_.size(); ++i) text += i < text_columns ? "---|" : "--:|";
  text += "\n";
  for (Row cells : rows_) {
    for (std::size_t i = 0; i < std::min(cells.size(), text_columns); ++i) cells[i] = cell_of(cells[i]);
    text += fmt::format("| {} |\n", join(cells, " | "));
  }
  return text + (count_ > rows_.size() ? fmt::format("\nAnd {} more.\n", count_ - rows_.size()) : "");
}

std::string report_markdown(const Report& report) {
  MarkdownTable causes({"cause", "status", "the smallest case's reason", "its repro"});
  for (const Cause& cause : causes_of(report)) {
    const Result& smallest = cause.smallest;
    causes.add({headline_of(cause), std::string(name_of(smallest.status)), smallest.reason, smallest.repro});
  }
  MarkdownTable refusals({"backend", "reason", "repro"});
  MarkdownTable timings({"case", "backend", "time", "bytes", "operations", "limit"});
  for (const Result& result : report.results) {
    if (report.context.fails(result.status) && !is_failure(result.status))
      refusals.add({result.where(), result.reason, result.repro});
    if (!result.timing) continue;
    const Timing& timing = *result.timing;
    timings.add({result.id, result.where() + allowance_mark(result), median_text(timing),
                 fmt::format("{:.1f} GB/s", timing.gb_per_s), operations_text(result, timing), share_text(timing)});
  }

  std::string text = fmt::format("## opsweep: {}{}\n\n{}", closing_line(report),
                                 report.complete ? "" : "; stopped before the end", circumstances(report.context));
  for (const std::string& remark : remarks(report)) text += fmt::format("- {}\n", markdown_code(remark));
  const std::vector<Row> summary = summary_rows(report);
  MarkdownTable operators(summary.front());
  for (std::size_t i = 1; i < summary.size(); ++i) operators.add(summary[i]);
  return text + causes.section("Failures") + refusals.section("Unsupported") + operators.section("By operator", 2) +
         timings.section("Timings", 2);
}

}  // namespace opsweep
