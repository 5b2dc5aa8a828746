// GitHub's Markdown, short enough for a job summary.
#pragma once

#include "report/report.h"
#include "report/table.h"

namespace opsweep {

/// Any bytes as a code span, in which nothing is markup, a link or a mention.
std::string markdown_code(std::string_view text);

/// Rows past the first hundred are only counted.
class MarkdownTable {
 public:
  explicit MarkdownTable(Row heading) : heading_(std::move(heading)) {}

  void add(Row row) {
    if (count_++ < 100) rows_.push_back(std::move(row));
  }

  /// Empty if it has no rows. The first `text_columns` are made code; the rest must be figures.
  [[nodiscard]] std::string section(std::string_view title, std::size_t text_columns = SIZE_MAX) const;

 private:
  Row heading_;
  std::vector<Row> rows_;
  std::uint64_t count_ = 0;
};

std::string report_markdown(const Report& report);

}  // namespace opsweep
