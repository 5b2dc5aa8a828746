#pragma once

#include "report/report.h"

namespace opsweep {

/// A test suite for each operator and backend. Known failures and unsupported cases are skipped tests.
void write_junit(const std::string& path, const Report& report);

}  // namespace opsweep
