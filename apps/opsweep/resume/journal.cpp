// A JSON object a line. The first has "schema" and "context". Each process then adds a "boot", a "start" and a "done"
// for each case, and "stopped" if it ends in good order.
#include "resume/journal.h"

#include <unistd.h>

#include <fstream>

#include "report/differences.h"
#include "report/report_file.h"
#include "report/report_json.h"
#include "workers/repro.h"

namespace opsweep {
namespace {

/// No more cases than this start between two syncs.
constexpr std::size_t sync_window = 256;
constexpr std::chrono::seconds sync_period{1};

std::string boot_id() {
  std::string id;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
  return id;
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
    note(fmt::format("resuming from {}, which has {} cases", path_, done_.size()));
    log_.append("");  // Ends a torn line.
  } else {
    if (resume && !adopt_report(report_path, context, note)) note("there is nothing to resume, so the sweep starts");
    log_.clear();
    log_.append(to_text({{"schema", "opsweep-journal/1"}, {"context", context_to_json(context)}}));
    for (const auto& [name, results] : done_) record_results(name, results);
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
      std::vector<Result>& results = done_[line["done"]] = {};
      for (const Json& result : line.at("results")) results.push_back(result_from_json(result));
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
    const Report earlier = read_report(report_path, [&](Result& result) {
      // The list of known failures may have changed.
      if (result.known) result.status = std::exchange(result.known, std::nullopt).value_or(Known{}).status;
      done_[result.id].push_back(std::move(result));
    });
    take_up(report_path, earlier.context, context);
    note(earlier.complete ? fmt::format("{} is complete, from {}: nothing is left to run", report_path, context.date)
                          : fmt::format("resuming from {}, which has {} cases", report_path, done_.size()));
  } catch (const UsageError&) {
    remove();  // It is empty, and would make the report look stale.
    throw;
  }
  return true;
}

std::vector<Result> Journal::earlier_results(const SweepCase& one, const Settings& settings) {
  std::vector<Result> results;
  if (auto found = done_.extract(one.name)) {
    results = std::move(found.mapped());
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
  const SweepHooks recording{[&](const SweepCase& one, std::vector<Result>& results) {
                               record_results(one.name, results);
                               return wanted = hooks.finished(one, results);
                             },
                             hooks.log, [&](const SweepCase& one) { record_start(one.name, alone); }};

  // Cases start in a fixed order, so all that may have been running are among the first that are left.
  std::size_t doubtful = died_ ? sync_window + suspects_.size() : 0;
  Settings one_worker = settings;
  one_worker.jobs = 1;
  bool complete = run_sweep([&] { return doubtful-- > 0 ? next_to_run() : std::nullopt; }, one_worker, recording);
  alone = false;
  complete = complete && wanted && run_sweep(next_to_run, settings, recording);

  if (!complete) {
    log_.append(R"({"stopped":true})");
    log_.sync();
  }
  // A report that is cut short still gets all the earlier results.
  while (!done_.empty() && next_to_run()) {
  }
  return complete;
}

void Journal::remove() const { std::remove(path_.c_str()); }

}  // namespace opsweep
