// The report's parts as JSON, for the files that embed them. Reading throws UsageError or Json::exception.
#pragma once

#include "datasets/core/json.h"
#include "report/report.h"

namespace opsweep {

/// The text as a report holds it: bytes that are not UTF-8 become U+FFFD.
std::string valid_utf8(std::string_view text);

Json counts_to_json(const Counts& counts);

Json result_to_json(const Result& result);
Result result_from_json(const Json& json);

Json backend_to_json(const BackendInfo& backend);
BackendInfo backend_from_json(const Json& json);

Json context_to_json(const Context& context);
Context context_from_json(const Json& json);

}  // namespace opsweep
