#include "commands/backend_flags.h"
#include "commands/commands.h"
#include "commands/selection_flags.h"
#include "io/files.h"
#include "report/report_json.h"
#include "report/table.h"
#include "select/variant_examples.h"
#include "support/text.h"
#include "workers/backends.h"

namespace opsweep::commands {
namespace {

Json key_to_json(const ParamSpec& spec) {
  // In the order of ParamKind.
  constexpr std::array kinds{"boolean", "integer", "real", "choice", "shape", "integers", "reals", "quantization"};
  Json json = {{"name", spec.name}, {"kind", kinds.at(static_cast<std::size_t>(spec.kind))}, {"help", spec.help}};
  if (spec.default_value) json["default"] = params_to_json({{spec.name, *spec.default_value}})[spec.name];
  if (!spec.choices.empty()) json["choices"] = spec.choices;
  return json;
}

/// Writes the JSON if it is asked for, and the table unless the JSON takes its place.
void show(const std::string& json_path, const Json& json, const std::vector<Row>& rows) {
  if (!json_path.empty()) write_file(json_path, to_text(json, 2) + "\n");
  if (json_path != "-") fmt::print("{}", format_table(rows, SIZE_MAX));
}

void list_operators(CommandLine& line) {
  std::string json_path;
  line.text("--json FILE", "Also as JSON, with each parameter; - is the standard output", json_path);
  add_operator_file_flag(line);
  line.parse();
  Json all = Json::array();
  std::vector<Row> rows;
  for (const OperatorKeys& op : all_operator_keys()) {
    const OperatorInfo& info = operator_info(op.name);
    Json keys = Json::array();
    for (const ParamSpec& spec : op.keys) keys.push_back(key_to_json(spec));
    all.push_back({{"name", op.name}, {"summary", info.summary}, {"inputs", names_of(info.inputs)}, {"params", keys}});
    rows.push_back({op.name, info.summary});
  }
  show(json_path, {{"schema", "opsweep-ops/1"}, {"ops", all}}, rows);
}

void list_backends(CommandLine& line) {
  std::string json_path;
  std::vector<std::string> plugins;
  line.text("--json FILE", "Also as JSON; - is the standard output", json_path);
  line.values("--plugin FILE", "List this plugin too", [&](const std::string& file) { plugins.push_back(file); });
  line.parse();
  Json all = Json::array();
  std::vector<Row> rows;
  std::vector<std::string> problems;
  for (const BackendInfo& backend : available_backends(plugins, problems)) {
    all.push_back(backend_to_json(backend));
    rows.push_back({backend.name, backend.device, backend.driver + (backend.emulated ? " (emulated)" : "")});
  }
  show(json_path, {{"schema", "opsweep-backends/1"}, {"backends", all}}, rows);
  for (const std::string& problem : problems) fmt::print(stderr, "{}\n", printable(problem));
}

void list_cases(CommandLine& line) {
  SelectionOptions options;
  add_operator_file_flag(line);
  add_seed_flag(line, options);
  add_selection_flags(line, options);
  line.parse();
  Selection selection(options);
  while (const std::optional<SweepCase> one = selection.next()) fmt::print("{}\n", printable(one->name));
  if (selection.left_out() == 0) return;
  fmt::print(stderr, "{} combinations are left out, the first because {}\n", selection.left_out(),
             selection.first_rejection());
}

void list_variants(CommandLine& line) {
  SelectionOptions options{.skip_rejected = true};
  std::string backend = "cpu";
  std::vector<std::string> plugins;
  line.text("--backend NAME", "The backend whose variants are listed (default cpu)", backend);
  line.values("--plugin FILE", "Load a plugin", [&](const std::string& file) { plugins.push_back(file); });
  Arithmetic allowed;
  line.value("--arithmetic KEY=VALUE,...", "Also the variants that need this arithmetic",
             [&](const std::string& text) { allowed = typed_arithmetic(text); });
  add_seed_flag(line, options);
  add_selection_flags(line, options);
  line.footer("Each line is a variant and a small case that it can run, for each operator and type.");
  line.parse();
  Selection selection(options);
  fmt::print("{}", printable(variant_examples(selection, find_backends({backend}, plugins, {}).choices[0], allowed)));
}

}  // namespace

int list(const Invocation& invocation) {
  const std::vector<std::string>& arguments = invocation.arguments;
  if (arguments.empty()) throw UsageError("write it as: opsweep list ops|backends|cases|variants");
  if (arguments[0] == "--help" || arguments[0] == "-h") {
    fmt::print("{}\nUsage: opsweep list ops|backends|cases|variants [OPTIONS]\nEach has a --help of its own.\n",
               invocation.summary);
    return 0;
  }
  const std::string what = match_name(arguments[0], {"ops", "backends", "cases", "variants"}, "list", "subject");
  CommandLine line({"list " + what, invocation.summary, {arguments.begin() + 1, arguments.end()}});
  if (what == "ops") list_operators(line);
  if (what == "backends") list_backends(line);
  if (what == "cases") list_cases(line);
  if (what == "variants") list_variants(line);
  return 0;
}

}  // namespace opsweep::commands
