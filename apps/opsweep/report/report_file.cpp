#include "report/report_file.h"

#include "io/files.h"
#include "report/report_json.h"

namespace opsweep {

void write_report(const std::string& path, const Report& report) {
  const Counts counts = report.counts();
  Json summary = {{"total", counts.total()}};
  for (std::size_t i = 0; i < counts.by_status.size(); ++i)
    summary[std::string(choice_names(Status{}).at(i))] = counts.by_status.at(i);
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

Report read_report(const std::string& path) {
  const std::string text = read_file(path);
  return at_place(path, [&] {
    const Json json = parse_json(text);
    const Node root(json);
    root.check_schema("opsweep-report");
    try {
      Report report{root.at("complete").json().get<bool>(), context_from_json(root.at("context").json()),
                    root.at("summary").json().value("left_out", std::uint64_t{0})};
      for (const Node& node : root.at("results").items())
        report.results.push_back(node.placing([&] { return result_from_json(node.json()); }));
      return report;
    } catch (const Json::exception& error) {
      throw UsageError("a field has the wrong type: {}", error.what());
    }
  });
}

}  // namespace opsweep
