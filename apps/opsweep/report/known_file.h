#pragma once

#include "report/report.h"

namespace opsweep {

/// A file for --known that lists this report's failures, and those that were known already, with an entry for each
/// cause. It names every case and its status, so it hides nothing new.
void write_known_failures(const std::string& path, const Report& report);

}  // namespace opsweep
