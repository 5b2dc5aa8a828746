#pragma once

#include "report/report.h"

namespace opsweep {

/// For each case, the baseline's time over each other backend's, and then the geometric means.
/// Of several variants, a backend's fastest counts. The report is sorted.
std::string speedup_table(const Report& report, const std::string& baseline);

}  // namespace opsweep
