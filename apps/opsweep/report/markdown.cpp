#include "report/markdown.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/arithmetic_notes.h"
#include "report/summary.h"
#include "support/text.h"

namespace opsweep {
namespace {

constexpr std::size_t most_rows = 100;

/// A table is cut at its bars before code spans are looked for.
std::string cell_of(std::string_view text) {
  std::string cell;
  for (const char letter : markdown_code(text)) cell.append(letter == '|' ? "\\" : "").push_back(letter);
  return cell;
}

std::string section(std::string_view title, const std::vector<Row>& rows, std::size_t text_columns) {
  return rows.size() > 1 ? fmt::format("\n### {}\n\n{}", title, markdown_table(rows, text_columns)) : "";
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

std::string markdown_table(const std::vector<Row>& rows, std::size_t text_columns) {
  std::string text = fmt::format("| {} |\n|", join(rows.front(), " | "));
  for (std::size_t i = 0; i < rows.front().size(); ++i) text += i < text_columns ? "---|" : "--:|";
  text += "\n";
  for (std::size_t row = 1; row < std::min(rows.size(), most_rows + 1); ++row) {
    Row cells = rows[row];
    for (std::size_t i = 0; i < std::min(cells.size(), text_columns); ++i) cells[i] = cell_of(cells[i]);
    text += fmt::format("| {} |\n", join(cells, " | "));
  }
  if (rows.size() > most_rows + 1) text += fmt::format("\nAnd {} more.\n", rows.size() - most_rows - 1);
  return text;
}

std::string report_markdown(const Report& report) {
  std::vector<Row> failures{{"status", "backend", "reason", "meets", "repro"}};
  std::vector<Row> timings{{"case", "backend", "time", "GB/s", "of copy"}};
  const auto add = [](std::vector<Row>& rows, const auto& make) {
    rows.push_back(rows.size() > most_rows ? Row{} : make());
  };
  for (const Result& result : report.results) {
    if (report.context.fails(result.status))
      add(failures, [&] {
        return Row{std::string(name_of(result.status)), result.where(), result.reason, result.meets, result.repro};
      });
    if (!result.timing) continue;
    const Timing& timing = *result.timing;
    add(timings, [&] {
      return Row{result.id, result.where() + allowance_mark(result), format_duration(timing.median_ns),
                 fmt::format("{:.1f}", timing.gb_per_s),
                 timing.share_of_copy ? fmt::format("{:.0f}%", 100 * *timing.share_of_copy) : ""};
    });
  }

  std::string text = fmt::format("## opsweep: {}{}\n\n{}", closing_line(report),
                                 report.complete ? "" : "; stopped before the end", circumstances(report.context));
  for (const std::string& remark : remarks(report)) text += fmt::format("- {}\n", markdown_code(remark));
  return text + section("Failures", failures, SIZE_MAX) + section("By operator", summary_rows(report), 2) +
         section("Timings", timings, 2);
}

}  // namespace opsweep
