#include "commands/sweep_command.h"

#include <algorithm>
#include <filesystem>

#include "commands/rerun_failed.h"
#include "io/files.h"
#include "io/vector_folder.h"
#include "report/console.h"
#include "report/host_info.h"
#include "report/not_offered.h"
#include "report/report_file.h"
#include "report/support.h"
#include "resume/build_digests.h"
#include "resume/journal.h"
#include "support/text.h"
#include "workers/case_tensors.h"
#include "workers/repro.h"
#include "workers/sweep.h"

namespace opsweep {
namespace {

void note_leftovers(const Selection& cases, const KnownFailures& known, bool whole, Console& console) {
  if (cases.left_out() > 0)
    console.note(
        fmt::format("{} combinations are left out, the first because {}", cases.left_out(), cases.first_rejection()));
  if (const std::vector<std::string> unmatched = known.unmatched(); whole && !unmatched.empty())
    console.note(
        fmt::format("{} known failures match no result here, the first is {}", unmatched.size(), unmatched[0]));
}

bool was_dumped(const Result& result, const std::filesystem::path& folder) {
  return result.status == Status::fail && !folder.empty() && exists(folder / dump_subfolder(result));
}

}  // namespace

void SweepCommand::add_result_flags(CommandLine& line) {
  line.flag("--require-support", "Count an unsupported case as a failure", require_support_);
  line.values("--known FILE", "Failures that are expected, and do not fail the run",
              [this](const std::string& file) { known_.add_file(known_files_.emplace_back(file)); });
  line.flag("--fail-fast", "Stop at the first failure", fail_fast_);
  line.text("--rerun-failed REPORT", "Only the cases that failed in this report", rerun_report_);
  outputs_.add_to(line);
  line.flag("--resume", "Go on with the unfinished sweep to the --json file, if there is one", resume_);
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
          .arithmetic = settings.arithmetic_text(),
          .date = utc_now(),
          .host = describe_host(),
          .labels = labels_,
          .backends = found.infos,
          .selection = cases.description() + (settings.skip_missing ? " --skip-missing" : ""),
          .shard = selection.shard,
          .variant = settings.variant,
          .threads = static_cast<std::uint64_t>(settings.backend_options.threads),
          .repeat = settings.repeat,
          .tuning = settings.backend_options.tuning_file,
          .cl_source = settings.backend_options.cl_source_dir,
          .build = outputs_.any() ? build_digests(found, settings.backend_options) : decltype(Context::build){},
          .require_support = require_support_,
          .cache = settings.timing ? std::string(name_of(settings.timing->cache)) : "",
          .max_time = settings.timing ? std::optional(settings.timing->max_seconds) : std::nullopt,
          .model = selection.vectors.empty() ? std::nullopt : read_folder_model(selection.vectors)};
}

void SweepCommand::check_result_flags() const {
  if (resume_ && journal_of(outputs_.json).empty())
    throw UsageError("--resume needs --json FILE, with the file of the sweep to go on with");
  std::vector<std::string> inputs = known_files_;
  inputs.push_back(selection.dataset);
  inputs.push_back(rerun_report_);
  outputs_.check(inputs);
}

void SweepCommand::reconcile_flags(const Invocation& invocation) {
  Settings& settings = backends.settings;
  settings.vector_folder = selection.vectors;
  settings.explain_failures = true;
  if (!rerun_report_.empty()) select_failed(rerun_report_, invocation, selection, backends);
  if (settings.arithmetic_of_folder && selection.vectors.empty())
    throw UsageError("--arithmetic folder needs --vectors, whose cases say what they allow");
  if (selection.targets.empty()) selection.targets = backends.operators_of_plugins();
  selection.seed = settings.seed;
  // Two huge cases do not fit in memory at once.
  if (selection.mode == Mode::huge && settings.jobs == 0) settings.jobs = 1;
}

int SweepCommand::execute(const Invocation& invocation) {
  reconcile_flags(invocation);
  const Settings& settings = backends.settings;
  Selection cases(selection);
  check_result_flags();
  const FoundBackends found = backends.resolve();
  const std::filesystem::path dump_folder = settings.dump_folder;
  if (!dump_folder.empty() && !(resume_ && is_directory(dump_folder))) make_empty_folder(dump_folder);

  Report report{.context = make_context(invocation, cases, found)};
  report.results.name_backends(report.context.backends);
  Console console(outputs_.console_stream());
  const auto note = [&](const std::string& text) { console.note(text); };
  std::optional<Journal> journal;
  if (!journal_of(outputs_.json).empty()) journal.emplace(outputs_.json, report.context, resume_, note);
  console.start(report.context);
  if (!found.note.empty()) note(found.note);
  if (selection.only && selection.only->empty()) note(fmt::format("nothing failed in {}", rerun_report_));

  VectorIndex dumped;
  CasesNotOffered not_offered;
  const auto finished = [&](const SweepCase& one, std::vector<Result>& results) {
    bool failed = false;
    for (Result& result : results) {
      if (not_offered.take(result)) continue;
      if (was_dumped(result, dump_folder)) dumped.add(one, one.name, dump_subfolder(result), true, result.arithmetic);
      if (const BackendInfo* backend = report.context.backend(result.backend)) known_.apply(one, *backend, result);
      failed = failed || report.context.fails(result.status);
      console.show(result);
      report.results.add(std::move(result));
    }
    console.progress(cases.progress());
    return !(failed && fail_fast_);
  };
  const CaseSource source = [&] { return cases.next(); };
  report.complete =
      journal ? journal->run(source, settings, {finished, note}) : run_sweep(source, settings, {finished, note});
  report.left_out = cases.left_out();
  not_offered.finish(report);

  std::ranges::for_each(not_offered.notes(), note);
  note_leftovers(cases, known_, report.complete && selection.shard.count == 1, console);
  console.finish(report);
  if (epilogue) console.print(epilogue(report));
  outputs_.write(report);
  if (!dump_folder.empty()) dumped.write(dump_folder);
  if (journal && report.complete) journal->remove();
  if (journal && !report.complete) note("the same command with --resume runs what is left");
  return exit_code(report);
}

int SweepCommand::exit_code(const Report& report) const {
  if (interruption() != 0) return 128 + interruption();
  const Counts counts = report.counts();
  if (counts.failures() > 0 || (require_support_ && counts[Status::unsupported] > 0)) return 1;
  require_some_support(report);
  return 0;
}

}  // namespace opsweep
