#include "workers/earlier_cases.h"

#include <fmt/core.h>

#include <algorithm>

#include "workers/sweep.h"

namespace opsweep {

std::optional<std::size_t> EarlierCases::cases_needed(const Worker::History& before, const SweepCase& one,
                                                      const Result& result, std::size_t backend) const {
  Settings alone = settings_;
  alone.backends = {settings_.backends[backend]};
  if (alone.variant == "all") alone.variant = result.variant;
  alone.jobs = 1;
  alone.explain_failures = false;
  alone.find_meets = false;
  alone.dump_folder.clear();
  for (std::size_t count = 0;; count = std::min(std::max<std::size_t>(4 * count, 1), before.size())) {
    std::vector<SweepCase> cases;
    for (std::size_t i = before.size() - count; i < before.size(); ++i) cases.push_back(*before[i]);
    cases.push_back(one);
    const std::vector<Result> results = run_cases(std::move(cases), alone);
    if (interruption() != 0) return 0;
    if (std::ranges::any_of(results, is_failure, &Result::status)) return count;
    if (count == before.size()) return std::nullopt;
  }
}

void EarlierCases::explain(Worker::Finished& finished) {
  for (Result& result : finished.results) {
    // To wait for a timeout again would cost too much.
    if (finished.one->expects_rejection() || (result.status != Status::fail && result.status != Status::crash))
      continue;
    const std::size_t backend = settings_.index_of(result.backend);
    const Worker::History& before = finished.before[backend];
    if (before.empty()) continue;
    Findings& findings = findings_[{backend, finished.one->operation.name}];
    std::size_t count = std::min(findings.most_needed, before.size());
    if (findings.tries_left > 0) {
      --findings.tries_left;
      const std::optional<std::size_t> needed = cases_needed(before, *finished.one, result, backend);
      count = needed.value_or(before.size());
      findings.most_needed = std::max(findings.most_needed, count);
      if (count > 0) {
        result.reason += fmt::format("; it does not recur alone, {} after the {} before it",
                                     needed ? "but does" : "nor", count == 1 ? "case" : fmt::format("{} cases", count));
      }
    }
    for (std::size_t i = before.size() - count; i < before.size(); ++i) result.after.push_back(before[i]->name);
  }
}

}  // namespace opsweep
