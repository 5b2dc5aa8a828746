// The JSON report on disk. Reading and writing throw UsageError.
#pragma once

#include <functional>

#include "report/report.h"

namespace opsweep {

void write_report(const std::string& path, const Report& report);
Report read_report(const std::string& path);
/// Hands each result to `visit` and keeps none. `ordered`, if given, learns of the backends as soon as the file has
/// named them.
Report read_report(const std::string& path, const std::function<void(Result&)>& visit, Results* ordered = nullptr);

/// Where a sweep keeps its results until this report is complete. Empty if the report has no path, or is no regular
/// file.
std::string journal_of(const std::string& report_path);
/// If so, the last sweep to this file is running or was stopped, and the file may be from an earlier one.
bool has_journal(const std::string& report_path);
std::string stale_warning(const std::string& report_path);

}  // namespace opsweep
