// Calls kernels on probes: before they are timed, and to find the arithmetic that a failed one meets.
#include <set>
#include <utility>

#include "harness/case_run/case_run.h"
#include "harness/probes/probes.h"

namespace opsweep {

void Pipeline::CaseRun::find_meets(Entry& entry, const FailedCalls& failure, Probing probing) {
  // Every probe's inputs are held at once.
  const bool can_probe = probing == Probing::possible && !tensors_.stored_output && case_.bytes() < host_bytes() / 16 &&
                         !is_skipped(entry.backend, entry.result.variant, true);
  const auto call_on = [&](const Probe& probe) {
    Entry aside{entry.backend, {.variant = entry.result.variant, .threads = entry.result.threads}};
    std::optional<Call> call;
    attempt(aside, [&] { call = call_on_probe(aside, probe, true); });
    pipeline_.hooks_.announce({});
    return call;
  };
  entry.result.meets = meets_of(failure, method_.seed, can_probe ? call_on : CallOnProbe());
}

std::optional<Call> Pipeline::CaseRun::call_on_probe(const Entry& entry, const Probe& probe, bool for_meets) {
  const std::string& variant = entry.result.variant;
  Runner& runner = pipeline_.runner(entry.backend);
  const auto threads = static_cast<int>(entry.result.threads);  // Those that it failed with, if it did.
  const auto prepare_as = [&](const std::string& name) {
    return runner.prepare(probe.one, probe.inputs, {name, method_.group_size, threads, method_.allowed()});
  };
  try {
    pipeline_.hooks_.announce({Phase::prepare, entry.backend, variant, 0, for_meets});
    // Left to choose, a backend also takes its group size from the tuning, as it did for the case.
    PreparedKernel kernel = prepare_as(method_.variant.empty() ? "" : variant);
    if (kernel.variant != variant) kernel = prepare_as(variant);
    pipeline_.hooks_.announce({Phase::run, entry.backend, variant, 0, for_meets});
    const std::vector<HostTensor> no_other;
    return Trial(runner, probe.one, probe.inputs, no_other, method_.timing.has_value()).run_once(kernel);
  } catch (const Unsupported&) {
    runner.abandon();
    return std::nullopt;
  }
}

std::vector<Case> Pipeline::CaseRun::probes_before_timing() const {
  std::vector<Case> probes;
  std::set<std::string> ids;
  for (const Entry& entry : entries_) {
    if (!entry.kernel) continue;
    for (Case& probe : probes_of(case_, entry.arithmetic)) {
      if (ids.insert(probe.id).second) probes.push_back(std::move(probe));
    }
  }
  return probes;
}

void Pipeline::CaseRun::run_probe(const Case& one) {
  std::optional<Probe> probe;
  CallJudge judge(one);
  std::vector<std::pair<Entry*, Call>> waiting;
  const auto judge_calls = [&] {
    pipeline_.hooks_.announce({});
    for (const auto& [entry, call] : std::exchange(waiting, {})) {
      if (give_verdict(*entry, judge, {&call, 1}, Probing::possible)) {
        entry->result.probes.push_back(one.params.get<std::string>("fill"));
      } else {
        entry->kernel.reset();
      }
    }
    judge.clear();
  };
  for (Entry& entry : entries_) {
    if (!entry.kernel) continue;
    if (judge.bytes_kept() > most_bytes_waiting()) judge_calls();
    attempt(entry, [&] {
      pipeline_.hooks_.announce({});
      if (!probe) probe.emplace(one, method_.seed, pipeline_.harness_threads_);
      std::optional<Call> call = call_on_probe(entry, *probe, false);
      if (!call) return;
      call->circumstance = "on its probe fill=" + one.params.get<std::string>("fill");
      judge.add(*call);
      waiting.emplace_back(&entry, std::move(*call));
    });
  }
  judge_calls();
}

}  // namespace opsweep
