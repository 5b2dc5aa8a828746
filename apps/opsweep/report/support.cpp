#include "report/support.h"

#include "support/usage_error.h"

namespace opsweep {

std::vector<std::string> idle_backends(const Report& report) {
  std::vector<std::string> sentences;
  for (const BackendInfo& backend : report.context.backends) {
    std::optional<std::string> refusal;
    bool served = false;
    for (const Result& result : report.results) {
      if (result.backend != backend.name || is_rejection(result)) continue;
      served = (result.known ? result.known->status : result.status) != Status::unsupported;
      if (served) break;
      if (!refusal) refusal = result.reason;
    }
    if (refusal && !served) {
      sentences.push_back(
          fmt::format("{} supported no case; the first was refused because: {}", backend.name, *refusal));
    }
  }
  return sentences;
}

std::string lack_of_support(const Report& report) {
  if (report.context.shard.count > 1) return "";
  const std::vector<std::string> idle = idle_backends(report);
  if (idle.empty() || (report.context.action == "bench" && idle.size() < report.context.backends.size())) return "";
  return idle.front();
}

void require_some_support(const Report& report) {
  if (const std::string lack = lack_of_support(report); !lack.empty()) throw UsageError("{}", lack);
}

}  // namespace opsweep
