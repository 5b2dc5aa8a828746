// The report's parts as JSON, for the files that embed them. Reading throws UsageError or Json::exception.
#pragma once

#include "report/report.h"
#include "support/json.h"

namespace opsweep {

Json counts_to_json(const Counts& counts);

Json result_to_json(const Result& result);
Result result_from_json(const Json& json);

Json backend_to_json(const BackendInfo& backend);
BackendInfo backend_from_json(const Json& json);

Json context_to_json(const Context& context);
Context context_from_json(const Json& json);

}  // namespace opsweep
