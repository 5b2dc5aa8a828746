// Verdicts are summed here, so that the page grows only with failures and timings. page/main.js names the columns.
#include "report/html.h"

#include <fmt/format.h>

#include <algorithm>

#include "embedded_page.h"
#include "io/files.h"
#include "report/arithmetic_notes.h"
#include "report/benchmark_json.h"
#include "report/report_json.h"
#include "report/summary.h"

namespace opsweep {
namespace {

constexpr std::size_t most_listed = 100'000;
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
  const Result* worst = nullptr;
  double worst_ratio = 0;
  std::uint64_t loosened = 0;
  std::map<std::string, std::uint64_t> declared;  ///< The passes under each arithmetic but the default.

  void add(const Result& result) {
    counts.add(result);
    if (!result.tolerance.empty()) ++loosened;
    if (result.status == Status::pass && is_declared(result.arithmetic)) ++declared[result.arithmetic];
    if (!result.error) return;
    const double ratio = std::isnan(result.error->worst_ratio) ? HUGE_VAL : std::max(result.error->worst_ratio, 0.0);
    ++histogram.at(ratio > 1 ? ratio_bins : std::min(static_cast<std::size_t>(ratio * ratio_bins), ratio_bins - 1));
    if (worst != nullptr && ratio <= worst_ratio) return;
    worst = &result;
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
                   {"worstId", cell.worst != nullptr ? cell.worst->id : ""},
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
  return {result.id,
          shared.index_of({result.op, result.backend, result.variant, result.tolerance,
                           is_declared(result.arithmetic) ? result.arithmetic : ""}),
          number_to_json(std::round(timing.median_ns)), timing.bytes,
          number_to_json(std::round(1000 * timing.share_of_copy.value_or(0)) / 1000)};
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

/// Inside a script element only "<" is special, and in JSON it occurs only in strings.
void write_data(OutputFile& file, const Json& json) {
  const std::string text = to_text(json);
  std::string_view rest = text;
  for (std::size_t at = 0; (at = rest.find('<')) != std::string_view::npos; rest.remove_prefix(at + 1)) {
    file.write(rest.substr(0, at));
    file.write("\\u003c");
  }
  file.write(rest);
}

void write_all_data(OutputFile& file, const Report& report, const std::vector<Night>& nights) {
  // Failures come first, so that they are the last to be cut.
  std::vector<const Result*> problems;
  std::vector<const Result*> timed;
  for (const Status status : {Status::crash, Status::timeout, Status::fail, Status::known, Status::unsupported}) {
    for (const Result& result : report.results) {
      if (result.status == status && problems.size() < most_listed) problems.push_back(&result);
    }
  }
  for (const Result& result : report.results) {
    if (result.timing) timed.push_back(&result);
  }
  const auto write_rows = [&](const std::vector<const Result*>& results, const auto& row_of) {
    const char* separator = "";
    file.write(",[");
    for (const Result* result : results) {
      file.write(std::exchange(separator, ",\n"));
      write_data(file, row_of(*result));
    }
    file.write("]");
  };
  file.write("[");
  write_data(file, {{"complete", report.complete},
                    {"context", context_to_json(report.context)},
                    {"seed", std::to_string(report.context.seed)},
                    {"counts", counts_to_json(report.counts())},
                    {"remarks", remarks(report)},
                    {"cells", cells_of(report)},
                    {"trends", trends_of(nights)}});
  SharedParts shared;
  std::size_t rows = 0;
  write_rows(problems,
             [&](const Result& result) { return problem_row(result, rows++ < most_with_mismatches, shared); });
  write_rows(timed, [&](const Result& result) { return timing_row(result, result.timing.value_or(Timing{}), shared); });
  file.write(",");
  write_data(file, shared.all());
  file.write("]");
}

}  // namespace

Night night_of(const Report& report) {
  Night night{report.context, report.complete, report.counts()};
  for (const Result& result : report.results) {
    if (result.timing) night.times[result.backend][series_name(result, report.context)] = result.timing->median_ns;
  }
  return night;
}

void write_html(const std::string& path, const Report& report, const std::vector<Night>& nights) {
  const auto text_of = [](std::string_view name) {
    return std::ranges::find(embedded::page, name, &embedded::File::name)->text;
  };
  // In the template, {{NAME}} stands for a file beside it, or for the data.
  OutputFile file(path);
  std::string_view rest = text_of("index.html");
  for (std::size_t open = 0; (open = rest.find("{{")) != std::string_view::npos;) {
    const std::size_t close = rest.find("}}", open);
    const std::string_view name = rest.substr(open + 2, close - open - 2);
    file.write(rest.substr(0, open));
    if (name == "data") {
      write_all_data(file, report, nights);
    } else {
      file.write(text_of(name));
    }
    rest.remove_prefix(close + 2);
  }
  file.write(rest);
  file.commit();
}

}  // namespace opsweep
