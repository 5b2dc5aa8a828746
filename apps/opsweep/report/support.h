// A backend that refused every case proves nothing, and must not look like a pass.
#pragma once

#include "report/report.h"

namespace opsweep {

/// For each backend that refused cases and ran none, a sentence that says so.
std::vector<std::string> idle_backends(const Report& report);

/// Why the report proves nothing, or empty. A shard may hold none of the cases that a backend supports, and a
/// benchmark may name a peer that lacks the operator.
std::string lack_of_support(const Report& report);

/// Throws the above as a UsageError.
void require_some_support(const Report& report);

}  // namespace opsweep
