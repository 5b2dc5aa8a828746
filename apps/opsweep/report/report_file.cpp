#include "report/report_file.h"

#include <unistd.h>

#include <cstring>
#include <fstream>

#include "io/files.h"
#include "report/report_json.h"
#include "support/text.h"

namespace opsweep {
namespace {

std::string message_of(const Json::exception& error) {
  const std::string_view message = error.what();
  return printable(message.substr(message.find("] ") + 2, 300));
}

/// Takes each result out of the tree as soon as it is parsed.
class ReportReader {
 public:
  ReportReader(const std::string& path, const std::function<void(Result&)>& visit, Results* ordered)
      : path_(path), visit_(visit), ordered_(ordered) {}

  Report read(std::istream& stream) {
    const Json json =
        Json::parse(stream, [this](int depth, Event event, Json& value) { return keeps(depth, event, value); });
    const Node root(json);
    root.check_schema("opsweep-report");
    if (!first_problem_.empty()) throw UsageError("{}", first_problem_);
    if (const Json& rest = root.at("results").json(); !rest.is_array() || !rest.empty())
      throw UsageError("results must be a list of objects");
    const Json& summary = root.at("summary").json();
    Report report{root.at("complete").json().get<bool>(), context_from_json(root.at("context").json()),
                  summary.value("left_out", std::uint64_t{0})};
    check_summary(summary, report);
    return report;
  }

 private:
  using Event = Json::parse_event_t;

  /// A report that a user has filtered still opens, so this warns.
  void check_summary(const Json& summary, Report& report) const {
    std::vector<std::string> differing;
    Counts stated = counts_;
    for (std::size_t i = 0; i < stated.by_status.size(); ++i) {
      const std::string name(choice_names(Status{}).at(i));
      const std::uint64_t found = counts_.by_status.at(i);
      stated.by_status.at(i) = summary.value(name, found);
      if (stated.by_status.at(i) != found)
        differing.push_back(fmt::format("{} is {} and not {}", name, stated.by_status.at(i), found));
    }
    if (differing.empty()) return;
    const std::string text = fmt::format("the summary of {} contradicts its results: {}", path_, join(differing, ", "));
    std::fprintf(stderr, "warning: %s\n", printable(text).c_str());
    if (stated.failures() > counts_.failures()) report.lost_failures = text;
  }

  bool keeps(int depth, Event event, const Json& value) {
    if (depth > 64) throw UsageError("the JSON is nested more than 64 deep, which is the limit");
    if (depth == 1 && event == Event::key) in_results_ = value == "results";
    if (depth == 1 && event == Event::object_end && ordered_ != nullptr) name_backends(value);
    if (!in_results_ || depth != 2 || event != Event::object_end) return true;
    if (std::optional<Result> result = convert(value)) {
      counts_.add(*result);
      visit_(*result);
    }
    ++index_;
    return false;
  }

  /// Only the context has such a list. Any fault in it is reported when the whole context is read.
  void name_backends(const Json& object) const {
    for (const Json& backend : object.value("backends", Json::array())) {
      if (backend.contains("name") && backend["name"].is_string()) ordered_->name_backends({{.name = backend["name"]}});
    }
  }

  /// A problem waits for the schema, which may come later and explain it.
  std::optional<Result> convert(const Json& value) {
    try {
      if (first_problem_.empty()) return result_from_json(value);
    } catch (const UsageError& error) {
      first_problem_ = fmt::format("results[{}]: {}", index_, error.what());
    } catch (const Json::exception& error) {
      first_problem_ = fmt::format("results[{}]: {}", index_, message_of(error));
    }
    return std::nullopt;
  }

  const std::string& path_;
  const std::function<void(Result&)>& visit_;
  Results* ordered_;
  Counts counts_;
  bool in_results_ = false;
  std::uint64_t index_ = 0;
  std::string first_problem_;
};

}  // namespace

void write_report(const std::string& path, const Report& report) {
  Json summary = counts_to_json(report.counts());
  summary["left_out"] = report.left_out;

  // A result a line: it diffs and greps well, and no tree of a million results is ever built.
  OutputFile file(path);
  file.write(fmt::format(
      "{{\n\"schema\": \"opsweep-report/1\",\n\"complete\": {},\n\"context\": {},\n\"summary\": {},\n\"results\": [",
      report.complete, to_text(context_to_json(report.context), 2), to_text(summary)));
  const char* separator = "\n";
  for (const Result& result : report.results) {
    file.write(std::exchange(separator, ",\n"));
    file.write(to_text(result_to_json(result)));
  }
  file.write("\n]\n}\n");
  file.commit();
}

Report read_report(const std::string& path, const std::function<void(Result&)>& visit, Results* ordered) {
  std::ifstream stream(path, std::ios::binary);
  if (stream.peek() == EOF && !stream.eof()) throw UsageError("cannot read {}: {}", path, std::strerror(errno));
  return at_place(path, [&] {
    try {
      return ReportReader(path, visit, ordered).read(stream);
    } catch (const Json::exception& error) {
      throw UsageError("this is not a whole report: {}", message_of(error));
    }
  });
}

Report read_report(const std::string& path) {
  Results results;
  Report report = read_report(path, [&](Result& result) { results.add(std::move(result)); }, &results);
  report.results = std::move(results);
  return report;
}

std::string journal_of(const std::string& report_path) {
  const std::string file = replaced_file(report_path);
  return file.empty() ? "" : file + ".journal";
}

bool has_journal(const std::string& report_path) { return access(journal_of(report_path).c_str(), F_OK) == 0; }

std::string stale_warning(const std::string& report_path) {
  return fmt::format("{} is older than the unfinished sweep in {}", report_path, journal_of(report_path));
}

}  // namespace opsweep
