// The JSON report on disk. Both functions throw UsageError.
#pragma once

#include "report/report.h"

namespace opsweep {

void write_report(const std::string& path, const Report& report);
Report read_report(const std::string& path);

}  // namespace opsweep
