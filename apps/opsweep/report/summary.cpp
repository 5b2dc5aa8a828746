#include "report/summary.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.h"

namespace opsweep {

std::vector<Row> summary_rows(const Report& report) {
  struct Line {
    Counts counts;
    double worst_ratio = 0;
    double time_ns = 0;
  };
  std::map<std::pair<std::string, std::string>, Line> lines;
  for (const Result& result : report.results) {
    Line& line = lines[{result.op, result.backend}];
    line.counts.add(result.status);
    if (result.error) line.worst_ratio = std::max(line.worst_ratio, result.error->worst_ratio);
    if (result.timing) line.time_ns += result.timing->median_ns;
  }

  const Counts all = report.counts();
  const bool timed = report.context.action == "bench";
  const auto columns = [&](Row row, const auto& cell, const std::string& ratio, const std::string& time) {
    for (std::size_t i = 0; i < all.by_status.size(); ++i) {
      if (i <= static_cast<std::size_t>(Status::fail) || all.by_status.at(i) > 0) row.emplace_back(cell(i));
    }
    row.push_back(ratio);
    if (timed) row.push_back(time);
    return row;
  };
  std::vector<Row> rows{columns(
      {"operator", "backend"}, [](std::size_t i) { return choice_names(Status{}).at(i); }, "worst error/bound",
      "total time")};
  for (const auto& entry : lines) {
    const Line& line = entry.second;
    rows.push_back(columns(
        {entry.first.first, entry.first.second},
        [&](std::size_t i) { return std::to_string(line.counts.by_status.at(i)); },
        fmt::format("{:.3g}", line.worst_ratio), format_duration(line.time_ns)));
  }
  return rows;
}

std::string closing_line(const Report& report) {
  const Counts counts = report.counts();
  std::string line = fmt::format("{} passed, {} failed", counts[Status::pass], counts.failures());
  for (const Status status : {Status::unsupported, Status::known}) {
    if (counts[status] > 0) line += fmt::format(", {} {}", counts[status], name_of(status));
  }
  if (report.left_out > 0) line += fmt::format(", {} left out", report.left_out);
  return line;
}

std::vector<std::string> remarks(const Report& report) {
  struct Listed {
    Counts counts;
    const Result* first_pass = nullptr;
  };
  std::map<std::string, Listed> by_reason;
  std::map<std::pair<std::string, std::string>, std::uint64_t> loosened;
  for (const Result& result : report.results) {
    if (!result.tolerance.empty()) ++loosened[{result.backend, result.tolerance}];
    if (!result.known) continue;
    Listed& listed = by_reason[result.known->reason];
    listed.counts.add(result.status);
    if (result.status == Status::pass && listed.first_pass == nullptr) listed.first_pass = &result;
  }

  std::vector<std::string> lines;
  for (const auto& [reason, listed] : by_reason) {
    if (listed.first_pass == nullptr) continue;
    lines.push_back(fmt::format("the known failure {} now passes in {} of {} results, such as {} [{}]",
                                in_quotes(reason), listed.counts[Status::pass], listed.counts.total(),
                                listed.first_pass->id, listed.first_pass->where()));
  }
  for (const auto& [key, count] : loosened)
    lines.push_back(fmt::format("{}: {} results passed only the {} tolerance", key.first, count, key.second));
  return lines;
}

}  // namespace opsweep
