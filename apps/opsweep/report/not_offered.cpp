#include "report/not_offered.h"

#include <fmt/core.h>

#include <algorithm>

namespace opsweep {

bool CasesNotOffered::take(const Result& result) {
  if (!result.not_offered) return false;
  OfPlugin& own = by_plugin_[result.backend];
  if (own.count++ == 0 || result.id < own.first.id) own.first = result;
  return true;
}

void CasesNotOffered::finish(Report& report) const {
  for (const auto& [name, own] : by_plugin_) {
    const auto reached_it = [&](const Result& result) { return result.backend == name && !is_rejection(result); };
    const bool keeps_one = report.context.shard.count == 1 && std::ranges::none_of(report.results, reached_it);
    report.left_out += own.count - (keeps_one ? 1 : 0);
    if (!keeps_one) continue;
    Result kept = own.first;
    kept.not_offered = false;
    report.results.add(std::move(kept));
  }
}

std::vector<std::string> CasesNotOffered::notes() const {
  std::vector<std::string> notes;
  notes.reserve(by_plugin_.size());
  for (const auto& [name, own] : by_plugin_)
    notes.push_back(
        fmt::format("{} cases are left out for {}, the first because {}", own.count, name, own.first.reason));
  return notes;
}

}  // namespace opsweep
