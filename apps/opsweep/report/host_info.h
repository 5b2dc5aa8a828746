#pragma once

#include "report/report.h"

namespace opsweep {

HostInfo describe_host();

/// Those that this process may run on.
int usable_cores();

/// As 2026-01-31T23:59:59Z.
std::string utc_now();

}  // namespace opsweep
