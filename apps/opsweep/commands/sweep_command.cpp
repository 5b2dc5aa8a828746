#include "commands/sweep_command.h"

#include <algorithm>

#include "datasets/core/text.h"
#include "io/files.h"
#include "io/vector_folder.h"
#include "report/console.h"
#include "report/host_info.h"
#include "sweep/pipeline.h"
#include "sweep/repro.h"
#include "sweep/sweep.h"

namespace opsweep {
namespace {

/// A backend that refused every case proves nothing, and must not look like a pass.
void require_some_support(const Report& report) {
  for (const BackendInfo& backend : report.context.backends) {
    const Result* refused = nullptr;
    bool served = false;
    for (const Result& result : report.results) {
      if (result.backend != backend.name) continue;
      // A rejection passes without the backend, and so has no error figures.
      served = served || (result.status != Status::unsupported && (result.error || result.status != Status::pass));
      if (result.status == Status::unsupported && refused == nullptr) refused = &result;
    }
    if (refused != nullptr && !served)
      throw UsageError("{} supported no case; the first was refused because: {}", backend.name, refused->reason);
  }
}

}  // namespace

void SweepCommand::add_result_flags(CommandLine& line) {
  line.flag("--require-support", "Count an unsupported case as a failure", require_support_);
  outputs_.add_to(line);
  line.text("--dump-failures DIR", "Write the wrong results as a vector folder", backends.settings.dump_folder);
  line.values("--label KEY=VALUE", "Add to the report's labels", [this](const std::string& text) {
    const std::size_t equals = text.find('=');
    if (equals == 0 || equals == std::string::npos) throw UsageError("{} is not KEY=VALUE", in_quotes(text));
    if (!labels_.emplace(text.substr(0, equals), text.substr(equals + 1)).second)
      throw UsageError("{} is given twice", in_quotes(text.substr(0, equals)));
  });
}

Context SweepCommand::make_context(const Invocation& invocation, const Selection& cases,
                                   const FoundBackends& found) const {
  const Settings& settings = backends.settings;
  std::string command = program_word() + " " + invocation.command;
  for (const std::string& argument : invocation.arguments) command += " " + shell_word(argument);
  return {.version = std::string(version()),
          .action = invocation.command,
          .command = command,
          .seed = settings.seed,
          .tolerance = std::string(name_of(settings.tolerance)),
          .date = utc_now(),
          .host = describe_host(),
          .labels = labels_,
          .backends = found.infos,
          .selection = cases.description(),
          .shard = selection.shard,
          .variant = settings.variant,
          .threads = static_cast<std::uint64_t>(settings.backend_options.threads),
          .repeat = settings.repeat,
          .tuning = settings.backend_options.tuning_file,
          .cl_source = settings.backend_options.cl_source_dir};
}

int SweepCommand::execute(const Invocation& invocation) {
  Settings& settings = backends.settings;
  settings.vector_folder = selection.vectors;
  Selection cases(selection);
  outputs_.check();
  const FoundBackends found = backends.resolve();
  if (!settings.dump_folder.empty()) make_empty_folder(settings.dump_folder);

  Report report{.context = make_context(invocation, cases, found)};
  Console console(outputs_.console_stream());
  console.start(report.context);
  if (!found.note.empty()) console.note(found.note);

  VectorIndex dumped;
  const auto finished = [&](const Case& one, std::vector<Result>& results) {
    for (Result& result : results) {
      console.show(result);
      if (result.status == Status::fail && result.error && !settings.dump_folder.empty())
        dumped.add(one, one.name, dump_subfolder(result));
      report.results.push_back(std::move(result));
    }
    console.progress(cases.progress());
    return true;
  };
  report.complete =
      run_sweep([&] { return cases.next(); }, settings, {finished, [&](const std::string& log) { console.note(log); }});

  report.left_out = cases.left_out();
  report.sort();
  if (report.left_out > 0)
    console.note(
        fmt::format("{} combinations are left out, the first because {}", report.left_out, cases.first_rejection()));
  console.finish(report);
  if (epilogue) fmt::print(outputs_.console_stream(), "{}", epilogue(report));
  outputs_.write(report);
  if (!settings.dump_folder.empty()) dumped.write(settings.dump_folder);
  return exit_code(report);
}

int SweepCommand::exit_code(const Report& report) const {
  if (interruption() != 0) return 128 + interruption();
  const Counts counts = report.counts();
  if (counts.failures() > 0 || (require_support_ && counts[Status::unsupported] > 0)) return 1;
  // A shard may hold none of the cases that a backend supports.
  if (report.context.action != "bench" && selection.shard.count == 1) require_some_support(report);
  return 0;
}

}  // namespace opsweep
