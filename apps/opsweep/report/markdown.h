// GitHub's Markdown, short enough for a job summary.
#pragma once

#include "report/report.h"
#include "report/table.h"

namespace opsweep {

/// Any bytes as a code span, in which nothing is markup, a link or a mention.
std::string markdown_code(std::string_view text);

/// The first row is the heading. The first `text_columns` of the others are made code; the rest must be figures.
/// Rows past the first hundred are only counted.
std::string markdown_table(const std::vector<Row>& rows, std::size_t text_columns);

std::string report_markdown(const Report& report);

}  // namespace opsweep
