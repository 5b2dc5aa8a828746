#include "report/speedups.h"

#include <fmt/core.h>

#include <cmath>

#include "report/table.h"

namespace opsweep {
namespace {

struct Best {
  double nanoseconds;
  bool relaxed;
  bool declared;

  [[nodiscard]] const char* mark() const {
    if (declared) return relaxed ? "*+" : "+";
    return relaxed ? "*" : " ";
  }
};

struct GeometricMean {
  double log_sum = 0;
  std::size_t count = 0;
};

}  // namespace

std::string speedup_table(const Report& report, const std::string& baseline) {
  std::map<std::string, std::map<std::string, Best>> cases;
  bool any_relaxed = false;
  bool any_declared = false;
  for (const Result& result : report.results) {
    if (!result.timing) continue;
    const Best timed{result.timing->median_ns, !result.tolerance.empty(), is_declared(result.arithmetic)};
    Best& best = cases[result.id].try_emplace(result.backend, timed).first->second;
    if (timed.nanoseconds < best.nanoseconds) best = timed;
    any_relaxed = any_relaxed || timed.relaxed;
    any_declared = any_declared || timed.declared;
  }

  Row others;
  for (const BackendInfo& backend : report.context.backends) {
    if (backend.name != baseline) others.push_back(backend.name);
  }
  std::vector<Row> rows{{"speed against " + baseline, baseline}};
  rows[0].insert(rows[0].end(), others.begin(), others.end());
  std::vector<GeometricMean> means(others.size());
  for (const auto& [id, times] : cases) {
    const auto base = times.find(baseline);
    if (base == times.end()) continue;
    Row& row = rows.emplace_back(Row{id, format_duration(base->second.nanoseconds) + base->second.mark()});
    for (std::size_t i = 0; i < others.size(); ++i) {
      const auto other = times.find(others[i]);
      if (other == times.end()) {
        row.emplace_back("- ");
        continue;
      }
      const double ratio = base->second.nanoseconds / other->second.nanoseconds;
      row.push_back(fmt::format("{:.2f}x{}", ratio, other->second.mark()));
      means[i] = {means[i].log_sum + std::log(ratio), means[i].count + 1};
    }
  }
  if (rows.size() == 1) return fmt::format("\n{} has no timing, so there are no ratios\n", baseline);

  Row& last = rows.emplace_back(Row{"geometric mean", ""});
  for (const GeometricMean& mean : means) {
    last.push_back(mean.count == 0 ? "- "
                                   : fmt::format("{:.2f}x ", std::exp(mean.log_sum / static_cast<double>(mean.count))));
  }
  return "\n" + format_table(rows, 1) + (any_relaxed ? "* within the relaxed bound, but not the strict one\n" : "") +
         (any_declared ? "+ under a looser arithmetic than the default\n" : "");
}

}  // namespace opsweep
