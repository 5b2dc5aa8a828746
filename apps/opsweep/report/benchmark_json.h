#pragma once

#include "report/report.h"

namespace opsweep {

/// Google Benchmark's format, with a row for each timing on real hardware.
void write_benchmark_json(const std::string& path, const Report& report);

/// ID@BACKEND, and /VARIANT after it if all variants were swept.
std::string series_name(const Result& result, const Context& context);

}  // namespace opsweep
