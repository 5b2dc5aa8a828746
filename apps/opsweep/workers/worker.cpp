// Both ends of the worker protocol: a JSON object a line.
#include "workers/worker.h"

#include <poll.h>
#include <unistd.h>

#include <cmath>
#include <csignal>

#include "harness/trial/guarded_tensor.h"
#include "report/host_info.h"
#include "report/report_json.h"
#include "support/text.h"
#include "workers/case_tensors.h"

namespace opsweep {
namespace {

using Phase = Activity::Phase;

Json activity_to_json(const Activity& activity) { return {activity.phase, activity.backend, activity.variant}; }
Activity activity_from_json(const Json& json) {
  return {json[0].get<Phase>(), json[1].get<std::size_t>(), json[2].get<std::string>()};
}

/// Paths are bytes and need not be UTF-8, so they travel as numbers.
Json path_to_json(const std::string& path) { return std::vector<unsigned char>(path.begin(), path.end()); }

std::string path_from_json(const Json& json) {
  const auto bytes = json.get<std::vector<unsigned char>>();
  return {bytes.begin(), bytes.end()};
}

Json job_to_json(const SweepCase& one, const std::vector<Activity>& skipped) {
  Json job = {{"id", one.id}, {"name", one.name}, {"skipped", Json::array()}};
  for (const Activity& activity : skipped) job["skipped"].push_back(activity_to_json(activity));
  if (one.files) {
    for (const std::string& path : one.files->inputs) job["inputs"].push_back(path_to_json(path));
    job["output"] = path_to_json(one.files->output);
  }
  return job;
}

int harness_threads(const Settings& settings) { return std::max(usable_cores() / settings.jobs, 1); }

Json run_job(Pipeline& pipeline, const Settings& settings, const Json& job) {
  SweepCase one = parse_case_id(job["id"].get<std::string>());
  one.name = job["name"];
  if (job.contains("inputs")) {
    CaseFiles& files = one.files.emplace(CaseFiles{.output = path_from_json(job["output"])});
    for (const Json& path : job["inputs"]) files.inputs.push_back(path_from_json(path));
  }
  std::vector<Activity> skipped;
  for (const Json& activity : job["skipped"]) skipped.push_back(activity_from_json(activity));
  Json results = Json::array();
  for (const Result& result : pipeline.evaluate(one, tensors_of(one, settings, harness_threads(settings)), skipped))
    results.push_back(result_to_json(result));
  return {{"results", results}};
}

int parent_socket = -1;

/// Names the guard page that was hit. On return the access faults again, and the default action follows.
void report_stray_access(int /*signal*/, siginfo_t* info, void* /*context*/) {
  const std::string_view place = guard_page_at(info->si_addr);
  if (!place.empty()) {
    for (const std::string_view part : {std::string_view(R"({"last_words":")"), place, std::string_view("\"}\n")}) {
      if (write(parent_socket, part.data(), part.size()) < 0) break;
    }
  }
  std::raise(SIGSEGV);
}

void serve(const Settings& settings, Channel& channel) {
  parent_socket = channel.descriptor();
  struct sigaction action{};
  action.sa_sigaction = report_stray_access;
  action.sa_flags = static_cast<int>(SA_SIGINFO | SA_RESETHAND);
  sigaction(SIGSEGV, &action, nullptr);

  const auto send = [&](const Json& message) { channel.send(to_text(message)); };
  Pipeline pipeline(
      settings, names_of(settings.backends), harness_threads(settings),
      {[&](std::size_t backend) { return settings.backends[backend].open(settings.backend_options); },
       [&](const Activity& activity) { send({{"activity", activity_to_json(activity)}}); },
       [&](const std::string& subject, const std::string& log) { send({{"subject", subject}, {"log", log}}); }});
  try {
    while (const std::optional<std::string> line = channel.receive())
      send(run_job(pipeline, settings, Json::parse(*line)));
  } catch (const UsageError& error) {
    send({{"fatal", error.what()}});
  } catch (const std::exception& error) {
    send({{"lost", error.what()}});
  }
  // Releasing a lost device could hang.
  _exit(0);
}

}  // namespace

void Worker::start(SweepCase one) {
  case_ = std::move(one);
  results_.clear();
  skipped_.clear();
  dispatch();
}

void Worker::dispatch() {
  // One that died while it was idle says nothing about this case.
  if (!process_ || process_->has_ended())
    process_ = std::make_unique<ChildProcess>([&](Channel& channel) { serve(settings_, channel); });
  if (case_) process_->channel().send(to_text(job_to_json(*case_, skipped_)));
  activity_ = {};
  activity_seconds_ = 0;
  last_look_ = Clock::now();
  last_words_.clear();
}

double Worker::time_limit() const {
  switch (activity_.phase) {
    case Phase::prepare: return settings_.prepare_timeout_seconds;
    case Phase::run: return settings_.timeout_seconds + (settings_.timing ? settings_.timing->max_seconds : 0);
    case Phase::harness: break;
  }
  return HUGE_VAL;  // The reference takes what it takes.
}

std::optional<Worker::Finished> Worker::advance(bool readable) {
  // After a long gap the whole job was suspended, and the case has not had that time.
  const Clock::time_point now = Clock::now();
  activity_seconds_ += std::min(std::chrono::duration<double>(now - std::exchange(last_look_, now)).count(), 0.25);
  // What it said just before it died tells whose crash this is, and may have come since the caller looked.
  const bool ended = !readable && process_->has_ended();
  pollfd socket{descriptor(), POLLIN, 0};
  if (ended) readable = poll(&socket, 1, 0) > 0;
  bool finished = false;
  if (readable && process_->channel().fill()) {
    while (!finished) {
      const std::optional<std::string> line = process_->channel().take_line();
      if (!line) break;
      finished = handle(*line);
    }
  } else if (readable || ended) {
    finished = lose_process(Status::crash, process_->stop() + (last_words_.empty() ? "" : " at " + last_words_));
  } else if (activity_seconds_ > time_limit()) {
    const char* step = activity_.phase == Phase::prepare ? "was not prepared" : "did not finish";
    finished = lose_process(Status::timeout, fmt::format("{} in {} s", step, time_limit()));
  }
  if (!finished || !case_) return std::nullopt;
  return Finished{*std::exchange(case_, std::nullopt), std::move(results_)};
}

bool Worker::handle(const std::string& line) {
  const Json message = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  if (!message.is_object()) return lose_process(Status::crash, "the worker's memory was corrupted");
  if (message.contains("fatal")) throw UsageError("{}", message["fatal"].get<std::string>());
  if (message.contains("lost")) return lose_process(Status::crash, message["lost"]);
  if (message.contains("log")) log_(message["subject"], message["log"]);
  if (message.contains("last_words")) last_words_ = message["last_words"];
  if (message.contains("activity")) {
    activity_ = activity_from_json(message["activity"]);
    activity_seconds_ = 0;
  }
  if (!message.contains("results")) return false;
  for (const Json& result : message["results"]) results_.push_back(result_from_json(result));
  return true;
}

bool Worker::lose_process(Status status, const std::string& reason) {
  process_.reset();
  const auto blame = [&](std::size_t backend, const std::string& variant, const std::string& why) {
    results_.push_back({.backend = settings_.backends[backend].name,
                        .variant = variant,
                        .status = status,
                        .reason = why,
                        .duration_ns = std::round(activity_seconds_ * 1e9)});
  };
  if (activity_.phase != Phase::harness) {
    blame(activity_.backend, activity_.variant, reason);
    skipped_.push_back(activity_);
    dispatch();
    return false;
  }
  // With no owner to leave out, another try would end the same way.
  for (std::size_t backend = 0; backend < settings_.backends.size(); ++backend) {
    if (std::ranges::find(skipped_, backend, &Activity::backend) != skipped_.end()) continue;
    blame(backend, "", reason + ", while making the inputs or the reference");
  }
  return true;
}

}  // namespace opsweep
