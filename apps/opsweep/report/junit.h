#pragma once

#include "report/report.h"

namespace opsweep {

/// A test suite for each operator and backend. Known failures and unsupported cases are skipped tests.
/// CI systems limit a file's size, so a large one goes on in NAME.part2.xml and so on, and has its failures first.
void write_junit(const std::string& path, const Report& report);

}  // namespace opsweep
