#include "workers/sweep.h"

#include <poll.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <ctime>
#include <deque>
#include <set>

#include "workers/earlier_cases.h"
#include "workers/repro.h"

namespace opsweep {
namespace {

std::atomic<int> caught_signal = 0;
std::atomic<std::time_t> caught_at = 0;

/// A later signal ends the program at once. One that follows closely is the same request: `timeout` sends two.
void on_interruption(int signal) {
  if (caught_signal == 0) {
    caught_at = std::time(nullptr);
    caught_signal = signal;
  } else if (std::time(nullptr) > caught_at + 1) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
}

void catch_interruptions() {
  struct sigaction action{};
  action.sa_handler = on_interruption;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

}  // namespace

int interruption() { return caught_signal; }

bool run_sweep(const CaseSource& source, const Settings& settings, const SweepHooks& hooks) {
  if (caught_signal == 0) catch_interruptions();
  std::set<std::string> logged;
  const auto log_once = [&](const std::string& subject, const std::string& log) {
    if (logged.insert(subject).second) hooks.log(log);
  };
  std::deque<Worker> workers;
  for (int i = 0; i < settings.jobs; ++i) workers.emplace_back(settings, log_once);

  EarlierCases earlier_cases(settings);
  std::optional<SweepCase> upcoming = source();
  while (caught_signal == 0) {
    std::vector<pollfd> sockets;
    std::vector<Worker*> busy;
    for (Worker& worker : workers) {
      if (!worker.busy() && upcoming) {
        hooks.starting(*upcoming);
        worker.start(std::move(*upcoming));
        upcoming = source();  // While the worker is at work.
      }
      if (!worker.busy()) continue;
      sockets.push_back({worker.descriptor(), POLLIN, 0});
      busy.push_back(&worker);
    }
    if (busy.empty()) return true;

    constexpr int check_milliseconds = 100;  // For time limits and signals.
    if (poll(sockets.data(), sockets.size(), check_milliseconds) < 0) continue;
    for (std::size_t i = 0; i < busy.size(); ++i) {
      std::optional<Worker::Finished> finished = busy[i]->advance(sockets[i].revents != 0);
      if (!finished) continue;
      if (settings.explain_failures) earlier_cases.explain(*finished);
      describe_results(*finished->one, settings, finished->results);
      if (!hooks.finished(*finished->one, finished->results))
        return !upcoming && std::ranges::none_of(workers, &Worker::busy);
    }
  }
  return false;
}

std::vector<Result> run_cases(std::vector<SweepCase> cases, const Settings& settings) {
  std::vector<Result> all;
  run_sweep(source_of(std::move(cases)), settings, {[&](const SweepCase& /*one*/, std::vector<Result>& results) {
              all.insert(all.end(), results.begin(), results.end());
              return true;
            }});
  return all;
}

}  // namespace opsweep
