// A JSON object a line. The first has "schema" and "context". Each process then adds a "boot", a "start" and a "done"
// for each case, and "stopped" if it ends in good order.
#include "resume/journal.h"

#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "report/differences.h"
#include "report/report_file.h"
#include "report/report_json.h"
#include "support/text.h"
#include "workers/child_process.h"
#include "workers/repro.h"

namespace opsweep {
namespace {

/// No more cases than this start between two syncs.
constexpr std::size_t sync_window = 256;
constexpr std::chrono::seconds sync_period{1};
constexpr std::string_view stopped_line = R"({"stopped":true})";

std::string boot_id() {
  std::string id;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
  return id;
}

bool was_killed_from_outside(const Result& result) {
  return result.status == Status::crash && result.reason.find(killed_reason) != std::string::npos;
}

/// Of the files' identities and times of change, with what the folder says of the output. The files' contents would
/// cost as much to read as to judge.
std::string files_stamp(const SweepCase& one) {
  if (!one.files) return "";
  std::vector<std::string> paths = one.files->inputs;
  paths.push_back(one.files->output);
  std::string facts = fmt::format("{}\n{}\n{}\n", one.files->unsupported, to_string(one.files->arithmetic),
                                  to_text(one.files->times_ns));
  for (const std::string& path : paths) {
    struct stat file{};
    stat(path.c_str(), &file);
    facts += fmt::format("{} {} {}.{}\n", file.st_ino, file.st_size, file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
  }
  return fmt::format("{:016x}", stable_hash(facts));
}

void take_up(const std::string& path, const Context& earlier, Context& context) {
  for (const Difference& difference : differences(earlier, context)) {
    if (difference.aspect == Aspect::host) continue;
    throw UsageError("cannot resume {}: {}; leave --resume out to start again", path, difference.text);
  }
  context.date = earlier.date;
}

}  // namespace

Journal::Journal(const std::string& report_path, Context& context, bool resume, const Note& note)
    : path_(journal_of(report_path)), log_(path_) {
  if (!resume) set_aside(note);
  if (resume && replay(context)) {
    note(fmt::format("resuming from {}, which has {} cases", path_, done_.cases()));
    log_.append("");  // Ends a torn line.
  } else {
    if (resume && !adopt_report(report_path, context, note)) note("there is nothing to resume, so the sweep starts");
    log_.clear();
    log_.append(to_text({{"schema", "opsweep-journal/1"}, {"context", context_to_json(context)}}));
    done_.for_each_case([&](const std::vector<Result>& results) { record_results(results[0].id, results); });
  }
  log_.append(to_text({{"boot", boot_id()}}));
  log_.sync();
}

void Journal::set_aside(const Note& note) {
  std::optional<OutputFile> copy;
  log_.read([&](std::string_view line) { (copy ? *copy : copy.emplace(path_ + ".old")).write(line); });
  if (!copy) return;
  copy->commit();
  note(fmt::format("without --resume the sweep starts again; the journal of the unfinished one is kept as {}.old",
                   path_));
}

bool Journal::replay(Context& context) {
  bool has_context = false;
  bool stopped = true;
  std::string boot;
  log_.read([&](std::string_view text) {
    // The cases of a line that is torn or damaged are run again.
    const Json line = Json::parse(text, nullptr, /*allow_exceptions=*/false);
    if (!line.is_object()) return;
    if (line.contains("schema")) {
      at_place(path_, [&] { Node(line).check_schema("opsweep-journal"); });
      take_up(path_, context_from_json(line.at("context")), context);
      has_context = true;
    } else if (!has_context) {
      throw UsageError("cannot resume {}: its first line is damaged; leave --resume out to start again", path_);
    } else if (line.contains("boot")) {
      count_death();
      boot = line["boot"];
      stopped = false;
    } else if (line.contains("start")) {
      running_[line["start"]] = line.contains("suspect");
    } else if (line.contains("done")) {
      done_.take(line["done"]);
      for (const Json& stored : line.at("results")) {
        Result result = result_from_json(stored);
        result.id = line["done"];
        done_.add(std::move(result));
      }
      running_.erase(line["done"].get<std::string>());
      suspects_.erase(line["done"].get<std::string>());
    } else if (line.contains("stopped")) {
      running_.clear();
      stopped = true;
    }
  });
  count_death();
  died_ = !stopped || !suspects_.empty();
  rebooted_ = !stopped && boot != boot_id();
  return has_context;
}

void Journal::count_death() {
  for (const auto& [name, was_suspect] : std::exchange(running_, {}))
    (was_suspect ? culprits_ : suspects_).insert(name);
}

bool Journal::adopt_report(const std::string& report_path, Context& context, const Note& note) {
  if (access(report_path.c_str(), F_OK) != 0) return false;
  try {
    bool may_rerun = false;
    const Report earlier = read_report(report_path, [&](Result& result) {
      // The list of known failures may have changed.
      if (result.known) result.status = std::exchange(result.known, std::nullopt).value_or(Known{}).status;
      may_rerun = may_rerun || was_killed_from_outside(result) || !result.files_stamp.empty();
      done_.add(std::move(result));
    });
    if (!earlier.lost_failures.empty())
      throw UsageError("{}; leave --resume out to start again", earlier.lost_failures);
    take_up(report_path, earlier.context, context);
    note(earlier.complete && !may_rerun
             ? fmt::format("{} is complete, from {}: nothing is left to run", report_path, context.date)
             : fmt::format("resuming from {}, which has {} cases", report_path, done_.cases()));
  } catch (const UsageError&) {
    remove();  // It is empty, and would make the report look stale.
    throw;
  }
  return true;
}

std::vector<Result> Journal::earlier_results(const SweepCase& one, const Settings& settings) {
  std::vector<Result> results = done_.take(one.name);
  if (!results.empty()) {
    const auto is_outdated = [stamp = files_stamp(one)](const Result& result) {
      return was_killed_from_outside(result) || result.files_stamp != stamp;
    };
    if (std::ranges::any_of(results, is_outdated)) results.clear();
  } else if (culprits_.contains(one.name)) {
    for (const BackendChoice& backend : settings.backends) {
      results.push_back({.backend = backend.name,
                         .status = Status::crash,
                         .reason = "the program or the machine went down twice in this case, on one of the backends"});
    }
  }
  if (!results.empty()) describe_results(one, settings, results);
  return results;
}

void Journal::record_start(const std::string& name, bool alone) {
  Json line = {{"start", name}};
  if (alone && (rebooted_ || suspects_.contains(name))) line["suspect"] = true;
  log_.append(to_text(line));
  if (!alone && ++unsynced_starts_ < sync_window && Clock::now() - synced_at_ < sync_period) return;
  log_.sync();
  unsynced_starts_ = 0;
  synced_at_ = Clock::now();
}

void Journal::record_results(const std::string& name, const std::vector<Result>& results) {
  Json all = Json::array();
  for (Result result : results) {
    // They come from the case again.
    result.id = result.params = result.repro = "";
    all.push_back(result_to_json(result));
  }
  log_.append(to_text({{"done", name}, {"results", std::move(all)}}));
}

bool Journal::run(const CaseSource& source, const Settings& settings, const SweepHooks& hooks) {
  const auto next_to_run = [&] {
    std::optional<SweepCase> one = source();
    for (; one; one = source()) {
      std::vector<Result> results = earlier_results(*one, settings);
      if (results.empty()) break;
      hooks.finished(*one, results);
    }
    return one;
  };
  bool alone = true;
  bool wanted = true;
  std::map<std::string, std::string> stamps;  // Of the running cases, from before their files are read.
  const SweepHooks recording{[&](const SweepCase& one, std::vector<Result>& results) {
                               const std::string stamp = stamps.extract(one.name).mapped();
                               for (Result& result : results) result.files_stamp = stamp;
                               record_results(one.name, results);
                               return wanted = hooks.finished(one, results);
                             },
                             hooks.log,
                             [&](const SweepCase& one) {
                               stamps[one.name] = files_stamp(one);
                               record_start(one.name, alone);
                             }};

  // Cases start in a fixed order, so all that may have been running are among the first that are left.
  std::size_t doubtful = died_ ? sync_window + suspects_.size() : 0;
  Settings one_worker = settings;
  one_worker.jobs = 1;
  bool complete = run_sweep([&] { return doubtful-- > 0 ? next_to_run() : std::nullopt; }, one_worker, recording);
  alone = false;
  complete = complete && wanted && run_sweep(next_to_run, settings, recording);

  if (!complete) {
    log_.append(stopped_line);
    log_.sync();
  }
  // A report that is cut short still gets all the earlier results.
  while (done_.cases() > 0 && next_to_run()) {
  }
  return complete;
}

bool was_killed(const std::string& report_path) {
  std::ifstream journal(journal_of(report_path));
  std::string last;
  for (std::string line; std::getline(journal, line);) last = line;
  return journal.is_open() && last != stopped_line;
}

void Journal::remove() const { std::remove(path_.c_str()); }

}  // namespace opsweep
