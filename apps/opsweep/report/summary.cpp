#include "report/summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "report/arithmetic_notes.h"
#include "report/support.h"
#include "support/text.h"

namespace opsweep {
namespace {

/// The results that meet a condition.
struct Matches {
  std::uint64_t count = 0;
  std::string first;

  void add(const Result& result) {
    if (count++ == 0) first = fmt::format("{} [{}]", result.id, result.where());
  }
};

void add_known_remarks(const Report& report, std::vector<std::string>& lines) {
  struct Listed {
    Matches all, passes, crashes;
  };
  std::map<std::string, Listed> by_reason;
  for (const Result& result : report.results) {
    if (!result.known) continue;
    const Known& known = *result.known;
    Listed& listed = by_reason[known.reason];
    listed.all.add(result);
    if (result.status == Status::pass) listed.passes.add(result);
    if (!known.status_is_listed && (known.status == Status::crash || known.status == Status::timeout))
      listed.crashes.add(result);
  }
  for (const auto& [reason, listed] : by_reason) {
    if (listed.passes.count > 0) {
      lines.push_back(fmt::format("the known failure {} now passes in {} of {} results, such as {}", in_quotes(reason),
                                  listed.passes.count, listed.all.count, listed.passes.first));
    }
    if (listed.crashes.count > 0) {
      lines.push_back(fmt::format(
          R"(the known failure {} hides {} crashes or timeouts, such as {}; give its entry a "status" to say what is expected)",
          in_quotes(reason), listed.crashes.count, listed.crashes.first));
    }
  }
}

}  // namespace

std::vector<Row> summary_rows(const Report& report) {
  struct Line {
    Counts counts;
    double worst_ratio = 0;
    double time_ns = 0;
  };
  std::map<std::pair<std::string, std::string>, Line> lines;
  for (const Result& result : report.results) {
    Line& line = lines[{result.op, result.backend}];
    line.counts.add(result);
    if (result.error) line.worst_ratio = std::max(line.worst_ratio, result.error->worst_ratio);
    if (result.timing) line.time_ns += result.timing->median_ns;
  }

  const Counts all = report.counts();
  const bool timed = report.context.action == "bench" || report.results.has_timings();
  const auto columns = [&](Row row, const auto& cell, const std::string& rejected, const std::string& ratio,
                           const std::string& time) {
    for (std::size_t i = 0; i < all.by_status.size(); ++i) {
      if (i <= static_cast<std::size_t>(Status::fail) || all.by_status.at(i) > 0) row.emplace_back(cell(i));
    }
    if (all.rejections > 0) row.push_back(rejected);
    row.push_back(ratio);
    if (timed) row.push_back(time);
    return row;
  };
  std::vector<Row> rows{columns(
      {"operator", "backend"}, [](std::size_t i) { return choice_names(Status{}).at(i); }, "rejected",
      "worst error/bound", "total time")};
  for (const auto& entry : lines) {
    const Line& line = entry.second;
    rows.push_back(columns(
        {entry.first.first, entry.first.second},
        [&](std::size_t i) { return std::to_string(i == 0 ? line.counts.right() : line.counts.by_status.at(i)); },
        std::to_string(line.counts.rejections), fmt::format("{:.3g}", line.worst_ratio),
        format_duration(line.time_ns)));
  }
  return rows;
}

std::string closing_line(const Report& report) {
  const Counts counts = report.counts();
  const auto allowed_more = std::ranges::count_if(report.results, [](const Result& result) {
    return result.status == Status::pass && is_declared(result.arithmetic);
  });
  std::string line = fmt::format("{} passed{}, {} failed", counts.right(),
                                 allowed_more > 0 ? fmt::format(" ({} under a looser arithmetic)", allowed_more) : "",
                                 counts.failures());
  for (const Status status : {Status::unsupported, Status::known}) {
    if (counts[status] > 0) line += fmt::format(", {} {}", counts[status], name_of(status));
  }
  if (counts.rejections > 0) line += fmt::format(", {} rejected as expected", counts.rejections);
  if (report.left_out > 0) line += fmt::format(", {} left out", report.left_out);
  return line;
}

std::vector<std::string> remarks(const Report& report) {
  std::map<std::pair<std::string, std::string>, std::uint64_t> loosened;
  Matches too_fast;
  std::uint64_t thinly_sampled = 0;
  std::set<std::string> estimated;
  for (const Result& result : report.results) {
    if (!result.tolerance.empty()) ++loosened[{result.backend, result.tolerance}];
    if (result.timing && result.timing->beats_limits) too_fast.add(result);
    if (result.timing && result.timing->has_few_samples()) ++thinly_sampled;
    if (result.bound == "estimated") estimated.insert(result.op);
  }

  std::vector<std::string> lines = idle_backends(report);
  if (!report.lost_failures.empty()) lines.push_back(report.lost_failures);
  add_known_remarks(report, lines);
  if (too_fast.count > 0) {
    lines.push_back(fmt::format("{} times beat what the device's memory allows, and should not be trusted, such as {}",
                                too_fast.count, too_fast.first));
  }
  if (thinly_sampled > 0) {
    lines.push_back(fmt::format("{} times, marked ~, are from under {} samples; a longer --max-time takes more",
                                thinly_sampled, Timing::enough_samples));
  }
  for (const auto& [key, count] : loosened)
    lines.push_back(fmt::format("{}: {} results passed only the {} tolerance", key.first, count, key.second));
  if (!estimated.empty())
    lines.push_back(fmt::format("the bounds of {} are estimated", join({estimated.begin(), estimated.end()}, ", ")));
  for (std::string& line : arithmetic_remarks(report)) lines.push_back(std::move(line));
  return lines;
}

}  // namespace opsweep
