// A report in a few lines, for the terminal and for Markdown.
#pragma once

#include "report/report.h"
#include "report/table.h"

namespace opsweep {

/// A heading, then a row for each operator and backend.
std::vector<Row> summary_rows(const Report& report);

/// "12 passed, 1 failed, 3 known".
std::string closing_line(const Report& report);

/// What the counts hide: idle backends, known failures that pass or crash, impossible times, a looser tolerance
/// or arithmetic.
std::vector<std::string> remarks(const Report& report);

}  // namespace opsweep
