// What the program and a worker say to each other, a JSON object a line, and the worker's end of it.
//
// The worker gets a job, and answers with "activity" and "log" lines and then "results". Before it gives up it sends
// "fatal" for a file that it cannot read or write, "lost" for a lost device, or "runner_ended".
#pragma once

#include <deque>

#include "harness/pipeline.h"
#include "select/sweep_case.h"
#include "support/json.h"
#include "workers/runner_process.h"

namespace opsweep {

Json job_to_json(const SweepCase& one, const std::vector<Activity>& skipped);
Activity activity_from_json(const Json& json);

/// The life of a worker process. `runners` has one for each backend, or none if outputs come from files.
[[noreturn]] void serve_jobs(const Settings& settings, std::deque<RunnerProcess>& runners, Channel& channel);

}  // namespace opsweep
