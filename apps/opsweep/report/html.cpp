// Verdicts are summed here, so that the page grows only with failures and timings. page/main.js names the columns.
#include "report/html.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/arithmetic_notes.h"
#include "report/benchmark_json.h"
#include "report/causes.h"
#include "report/page_file.h"
#include "report/report_json.h"
#include "report/summary.h"

namespace opsweep {
namespace {

constexpr std::size_t most_causes = 1000;
constexpr std::size_t most_with_mismatches = 5000;
constexpr std::size_t ratio_bins = 20;

std::string dtype_of(const Result& result) {
  // Parsing the parameters of a million results would take most of the time.
  constexpr std::string_view key = R"("dtype":")";
  const std::size_t at = result.params.find(key);
  if (at == std::string::npos) return "";
  const std::size_t start = at + key.size();
  return result.params.substr(start, result.params.find('"', start) - start);
}

/// The results of one operator, type and backend.
struct Cell {
  Counts counts;
  std::array<std::uint64_t, ratio_bins + 1> histogram{};  ///< Of error over bound. The last bin is past the bound.
  std::string worst_id;
  double worst_ratio = 0;
  std::uint64_t loosened = 0;
  std::uint64_t explained = 0;                    ///< Failures that a looser arithmetic would pass.
  std::string refusal;                            ///< Why the first unsupported case was.
  std::map<std::string, std::uint64_t> declared;  ///< The passes under each arithmetic but the default.

  void add(const Result& result) {
    counts.add(result);
    if (!result.tolerance.empty()) ++loosened;
    if (result.status == Status::pass && is_declared(result.arithmetic)) ++declared[result.arithmetic];
    if (result.status == Status::fail && !result.meets.empty() && result.meets != meets_none &&
        result.meets != meets_unknown)
      ++explained;
    if (result.status == Status::unsupported && refusal.empty()) refusal = result.reason;
    if (!result.error) return;
    const double ratio = std::isnan(result.error->worst_ratio) ? HUGE_VAL : std::max(result.error->worst_ratio, 0.0);
    ++histogram.at(ratio > 1 ? ratio_bins : std::min(static_cast<std::size_t>(ratio * ratio_bins), ratio_bins - 1));
    if (!worst_id.empty() && ratio <= worst_ratio) return;
    worst_id = result.id;
    worst_ratio = ratio;
  }
};

Json cells_of(const Report& report) {
  std::map<std::array<std::string, 3>, Cell> cells;
  for (const Result& result : report.results) cells[{result.op, dtype_of(result), result.backend}].add(result);
  Json all = Json::array();
  for (const auto& [key, cell] : cells) {
    all.push_back({{"op", key[0]},
                   {"dtype", key[1]},
                   {"backend", key[2]},
                   {"counts", counts_to_json(cell.counts)},
                   {"histogram", cell.histogram},
                   {"worstRatio", number_to_json(cell.worst_ratio)},
                   {"worstId", cell.worst_id},
                   {"explained", cell.explained},
                   {"refusal", cell.refusal},
                   {"loosened", cell.loosened},
                   {"declared", cell.declared}});
  }
  return all;
}

/// What many rows have in common is written once, since a browser's time goes with the size of the page.
class SharedParts {
 public:
  std::size_t index_of(const std::vector<std::string>& part) {
    const auto [found, is_new] = indexes_.try_emplace(part, indexes_.size());
    if (is_new) all_.push_back(part);
    return found->second;
  }

  [[nodiscard]] const Json& all() const { return all_; }

 private:
  std::map<std::vector<std::string>, std::size_t> indexes_;
  Json all_ = Json::array();
};

Json problem_row(const Result& result, bool with_mismatches, SharedParts& shared) {
  std::vector<std::string> part{result.op,
                                dtype_of(result),
                                result.backend,
                                result.variant,
                                std::string(name_of(result.status)),
                                result.known ? result.known->reason : "",
                                result.meets,
                                describe_meets(result)};
  // The command, in pieces that the id joins.
  const std::size_t id_at = result.repro.find(result.id);
  part.push_back(result.repro.substr(0, id_at));
  if (id_at != std::string::npos) part.push_back(result.repro.substr(id_at + result.id.size()));

  Json row = {result.id, shared.index_of(part), result.reason};
  if (!with_mismatches || !result.error) return row;
  for (const Mismatch& one : result.error->first_mismatches) {
    row.push_back(fmt::format("[{}] got {:.9g}, expected {:.9g} +- {:.3g}", fmt::join(one.index, ", "), one.got,
                              one.expected, one.bound));
  }
  return row;
}

Json timing_row(const Result& result, const Timing& timing, SharedParts& shared) {
  const auto rounded = [](std::optional<double> share) {
    return share ? number_to_json(static_cast<float>(*share)) : Json(0);
  };
  return {result.id,
          shared.index_of({result.op, result.backend, result.variant, result.tolerance,
                           is_declared(result.arithmetic) ? result.arithmetic : ""}),
          number_to_json(std::round(timing.median_ns)),
          timing.bytes,
          rounded(timing.share_of_copy),
          is_product(result.op) ? timing.operations : 0,
          rounded(timing.share_of_peak),
          timing.has_few_samples() ? timing.samples : 0};
}

Json trends_of(const std::vector<Night>& nights) {
  Json runs = Json::array();
  std::map<std::pair<std::string, std::string>, std::vector<double>> series;
  for (const Night& night : nights) {
    for (const auto& [backend, times] : night.times) {
      for (const auto& [name, time] : times)
        series.try_emplace({backend, name}, nights.size()).first->second[runs.size()] = time;
    }
    runs.push_back({{"context", context_to_json(night.context)},
                    {"complete", night.complete},
                    {"counts", counts_to_json(night.counts)}});
  }
  Json rows = Json::array();
  for (const auto& [key, times] : series) rows.push_back({key.first, key.second, times});
  return {{"runs", std::move(runs)}, {"series", std::move(rows)}};
}

void add_problems(PageData& data, const Report& report, SharedParts& shared) {
  std::size_t rows = 0;
  // Failures come first, so that they are the last to be cut.
  for (const Status status : {Status::crash, Status::timeout, Status::fail, Status::known, Status::unsupported}) {
    if (report.counts()[status] == 0) continue;
    for (const Result& result : report.results) {
      if (rows == most_rows_in_page) return;
      if (result.status == status) data.add(problem_row(result, rows++ < most_with_mismatches, shared));
    }
  }
}

void add_timings(PageData& data, const Report& report, SharedParts& shared) {
  std::size_t rows = 0;
  if (!report.results.has_timings()) return;
  for (const Result& result : report.results) {
    if (result.timing && rows++ < most_rows_in_page) data.add(timing_row(result, *result.timing, shared));
  }
}

void add_all_data(PageData& data, const Report& report, const std::vector<Night>& nights) {
  SharedParts shared;
  Json causes = Json::array();
  for (const Cause& cause : causes_of(report)) {
    if (causes.size() < most_causes) causes.push_back({headline_of(cause), problem_row(cause.smallest, true, shared)});
  }
  data.add({{"complete", report.complete},
            {"context", context_to_json(report.context)},
            {"seed", std::to_string(report.context.seed)},
            {"counts", counts_to_json(report.counts())},
            {"remarks", remarks(report)},
            {"causes", causes},
            {"cells", cells_of(report)},
            {"trends", trends_of(nights)}});
  for (const auto add_rows : {add_problems, add_timings}) {
    data.begin_list();
    add_rows(data, report, shared);
    data.end_list();
  }
  data.add(shared.all());
}

}  // namespace

Night night_of(const Report& report) {
  Night night{report.context, report.complete, report.counts()};
  std::size_t rows = 0;
  for (const Result& result : report.results) {
    if (result.timing && rows++ < most_rows_in_page)
      night.times[result.backend][series_name(result, report.context)] = result.timing->median_ns;
  }
  return night;
}

void write_html(const std::string& path, const Report& report, const std::vector<Night>& nights) {
  write_page(path, "index.html", [&](PageData& data) { add_all_data(data, report, nights); });
}

}  // namespace opsweep
