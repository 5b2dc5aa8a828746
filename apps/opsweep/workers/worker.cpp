#include "workers/worker.h"

#include <poll.h>

#include <cmath>

#include "report/report_json.h"
#include "workers/worker_job.h"

namespace opsweep {
namespace {

using Phase = Activity::Phase;

constexpr std::size_t history_length = 64;

}  // namespace

void Worker::start(SweepCase one) {
  job_ = {std::make_shared<const SweepCase>(std::move(one))};
  job_.before.resize(settings_.backends.size());
  skipped_.clear();
  was_killed_ = false;
  dispatch();
}

void Worker::start_processes() {
  stop_processes();
  for (const BackendChoice& backend : settings_.backends) {
    if (!backend.stored) runners_.emplace_back(backend, settings_.backend_options);
  }
  for (const RunnerProcess& runner : runners_) runner.share_with_children(true);
  process_ = std::make_unique<ChildProcess>([&](Channel& channel) { serve_jobs(settings_, runners_, channel); });
  for (const RunnerProcess& runner : runners_) runner.share_with_children(false);
  histories_.assign(settings_.backends.size(), {});
  fresh_ = true;
}

void Worker::stop_processes() {
  process_.reset();
  runners_.clear();
}

void Worker::dispatch() {
  // A worker that died while it was idle says nothing about this case. A runner that did had something left running.
  if (!process_ || process_->has_ended()) start_processes();
  process_->channel().send(to_text(job_to_json(*job_.one, skipped_)));
  activity_ = {};
  waits_for_turn_ = false;
  activity_seconds_ = 0;
  last_look_ = Clock::now();
}

double Worker::time_limit() const {
  switch (activity_.phase) {
    case Phase::prepare: return settings_.prepare_timeout_seconds;
    case Phase::run: return settings_.timeout_seconds + (settings_.timing ? settings_.timing->max_seconds : 0);
    case Phase::harness: break;
  }
  return HUGE_VAL;  // The reference takes what it takes.
}

/// The worker does not notice if a process that the runner started keeps its socket open.
bool Worker::awaited_runner_has_ended() const {
  return activity_.phase != Phase::harness && runners_[activity_.backend].has_ended();
}

std::optional<Worker::Finished> Worker::advance(bool readable) {
  // After a long gap the whole job was suspended, and the case has not had that time.
  const Clock::time_point now = Clock::now();
  const std::chrono::duration<double> gap = now - std::exchange(last_look_, now);
  if (!waits_for_turn_) activity_seconds_ += std::min(gap.count(), 0.25);
  // What the worker said just before tells whose crash this is, and may have come since the caller looked.
  const bool worker_ended = !readable && process_->has_ended();
  const bool runner_ended = !readable && awaited_runner_has_ended();
  pollfd socket{descriptor(), POLLIN, 0};
  if (worker_ended || runner_ended) readable = poll(&socket, 1, 0) > 0;
  bool finished = false;
  if (readable && process_->channel().fill()) {
    while (!finished) {
      const std::optional<std::string> line = process_->channel().take_line();
      if (!line) break;
      finished = handle(*line);
    }
  } else if (readable || worker_ended) {
    finished = lose_processes(Status::crash, process_->stop());
  } else if (runner_ended) {
    finished = lose_processes(Status::crash, runners_[activity_.backend].stop());
  } else if (activity_seconds_ > time_limit()) {
    const char* step = activity_.phase == Phase::prepare ? "was not prepared" : "did not finish";
    finished = lose_processes(Status::timeout, fmt::format("{} in {} s", step, time_limit()));
  }
  return finished ? std::optional(std::exchange(job_, {})) : std::nullopt;
}

bool Worker::handle(const std::string& line) {
  const Json message = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  if (!message.is_object()) return lose_processes(Status::crash, "the worker's memory was corrupted");
  if (message.contains("fatal")) throw UsageError("{}", message["fatal"].get<std::string>());
  if (message.contains("lost")) return lose_processes(Status::crash, message["lost"]);
  if (message.contains("runner_ended")) return lose_processes(Status::crash, runners_[activity_.backend].stop());
  if (message.contains("log")) log_(message["subject"], message["log"]);
  if (message.contains("waiting")) waits_for_turn_ = message["waiting"];
  if (message.contains("activity")) {
    activity_ = activity_from_json(message["activity"]);
    activity_seconds_ = 0;
  }
  if (!message.contains("results")) return false;
  std::vector<Result> results;
  for (const Json& result : message["results"]) results.push_back(result_from_json(result));
  return take_results(std::move(results));
}

bool Worker::may_have_leaked() {
  const auto short_of_memory = std::ranges::find_if(runners_, &RunnerProcess::ran_out_of_memory);
  if (fresh_ || short_of_memory == runners_.end()) return false;
  const std::string& name = settings_.backends[static_cast<std::size_t>(short_of_memory - runners_.begin())].name;
  log_(name + " memory", name + " ran out of memory, and may leak; such a case is run again in a new process");
  return true;
}

bool Worker::take_results(std::vector<Result> results) {
  if (may_have_leaked()) {
    start_processes();
    dispatch();
    return false;
  }
  fresh_ = false;
  for (Result& result : results) {
    const std::size_t backend = settings_.index_of(result.backend);
    History& history = histories_[backend];
    const bool is_listed = !history.empty() && history.back() == job_.one;  // By another variant.
    if (is_failure(result.status)) job_.before[backend] = {history.begin(), history.end() - (is_listed ? 1 : 0)};
    const bool ran = result.status != Status::unsupported && !job_.one->expects_rejection() && !runners_.empty();
    if (ran && !is_listed) history.push_back(job_.one);
    if (history.size() > history_length) history.pop_front();
    job_.results.push_back(std::move(result));
  }
  if (std::ranges::any_of(runners_, &RunnerProcess::ran_out_of_memory)) stop_processes();
  return true;
}

bool Worker::lose_processes(Status status, const std::string& reason) {
  // SIGKILL comes from outside, as a rule: from a user, or from the kernel when any process has used up the memory.
  const bool try_again = may_have_leaked() || (reason == killed_reason && !std::exchange(was_killed_, true));
  stop_processes();
  const auto blame = [&](std::size_t backend, const std::string& variant, const std::string& why) {
    job_.results.push_back({.backend = settings_.backends[backend].name,
                            .variant = variant,
                            .status = status,
                            .reason = why,
                            .duration_ns = std::round(activity_seconds_ * 1e9),
                            .threads = static_cast<std::uint64_t>(activity_.threads)});
  };
  if (!try_again && activity_.phase == Phase::harness) {
    // With no owner to leave out, another try would end the same way.
    for (std::size_t backend = 0; backend < settings_.backends.size(); ++backend) {
      if (std::ranges::find(job_.results, settings_.backends[backend].name, &Result::backend) != job_.results.end())
        continue;
      blame(backend, "", reason + ", while making the inputs or the reference");
    }
    return true;
  }
  if (!try_again) {
    const std::string prefix = activity_.threads > 0 ? fmt::format("with {} threads: ", activity_.threads) : "";
    if (!activity_.for_meets) blame(activity_.backend, activity_.variant, prefix + reason);
    job_.before[activity_.backend] = histories_[activity_.backend];
    skipped_.push_back(activity_);
  }
  dispatch();
  return false;
}

}  // namespace opsweep
