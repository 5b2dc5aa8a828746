#include "workers/worker_job.h"

#include <unistd.h>

#include "report/host_info.h"
#include "report/report_json.h"
#include "support/text.h"
#include "workers/case_tensors.h"
#include "workers/folder_results.h"

namespace opsweep {
namespace {

Json activity_to_json(const Activity& activity) {
  return {activity.phase, activity.backend, activity.variant, activity.threads, activity.for_meets};
}

/// Paths are bytes and need not be UTF-8, so they travel as numbers.
Json path_to_json(const std::string& path) { return std::vector<unsigned char>(path.begin(), path.end()); }

std::string path_from_json(const Json& json) {
  const auto bytes = json.get<std::vector<unsigned char>>();
  return {bytes.begin(), bytes.end()};
}

int harness_threads(const Settings& settings) { return std::max(usable_cores() / settings.jobs, 1); }

Json run_job(Pipeline& pipeline, const Settings& settings, const Json& job) {
  const auto& id = job["id"].get_ref<const std::string&>();
  SweepCase one = id == custom_op ? custom_case() : SweepCase(parse_case_id(id));
  one.name = job["name"];
  one.expected_reason = job["reason"];
  if (job.contains("inputs")) {
    CaseFiles& files = one.files.emplace(CaseFiles{.output = path_from_json(job["output"]),
                                                   .unsupported = job["unsupported"],
                                                   .arithmetic = parse_arithmetic(job["arithmetic"].get<std::string>()),
                                                   .times_ns = job["times"]});
    for (const Json& path : job["inputs"]) files.inputs.push_back(path_from_json(path));
  }
  std::vector<Activity> skipped;
  for (const Json& activity : job["skipped"]) skipped.push_back(activity_from_json(activity));
  std::vector<Result> found = results_settled_by_folder(one, settings);
  if (found.empty()) found = pipeline.evaluate(one, tensors_of(one, settings, harness_threads(settings)), skipped);
  Json results = Json::array();
  for (Result& result : found) {
    if (settings.backends[0].stored) add_stored_times(one, result);
    results.push_back(result_to_json(result));
  }
  return {{"results", results}};
}

}  // namespace

Activity activity_from_json(const Json& json) { return {json[0], json[1], json[2], json[3], json[4]}; }

Json job_to_json(const SweepCase& one, const std::vector<Activity>& skipped) {
  Json job = {{"id", one.id}, {"name", one.name}, {"reason", one.expected_reason}, {"skipped", Json::array()}};
  for (const Activity& activity : skipped) job["skipped"].push_back(activity_to_json(activity));
  if (one.files) {
    for (const std::string& path : one.files->inputs) job["inputs"].push_back(path_to_json(path));
    job["output"] = path_to_json(one.files->output);
    job["unsupported"] = one.files->unsupported;
    job["arithmetic"] = to_string(one.files->arithmetic);
    job["times"] = one.files->times_ns;
  }
  return job;
}

void serve_jobs(const Settings& settings, std::deque<RunnerProcess>& runners, Channel& channel) {
  const auto send = [&](const Json& message) { channel.send(to_text(message)); };
  const auto connect = [&](std::size_t backend) {
    RunnerLink link = runners.at(backend).link();
    if (settings.turns) {
      link.take_turn = [&](Use use) { return settings.turns->take(use, [&](bool is) { send({{"waiting", is}}); }); };
    }
    return link;
  };
  Pipeline pipeline(
      settings, names_of(settings.backends), harness_threads(settings),
      {connect, [&](const Activity& activity) { send({{"activity", activity_to_json(activity)}}); },
       [&](const std::string& subject, const std::string& log) { send({{"subject", subject}, {"log", log}}); }});
  try {
    while (const std::optional<std::string> line = channel.receive())
      send(run_job(pipeline, settings, Json::parse(*line)));
  } catch (const RunnerProcess::Ended&) {
    send({{"runner_ended", true}});
  } catch (const UsageError& error) {
    send({{"fatal", error.what()}});
  } catch (const Json::exception&) {
    send({{"lost", "the runner's memory was corrupted"}});
  } catch (const std::exception& error) {
    send({{"lost", error.what()}});
  }
  _exit(0);
}

}  // namespace opsweep
