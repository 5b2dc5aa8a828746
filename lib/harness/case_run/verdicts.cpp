// Judges the outputs, several at once so that they share a reference.
#include <algorithm>
#include <utility>

#include "harness/case_run/case_run.h"

namespace opsweep {

std::uint64_t Pipeline::CaseRun::most_bytes_waiting() const {
  return std::max<std::uint64_t>(case_.bytes(), 64U << 20U);
}

void Pipeline::CaseRun::submit(Entry& entry, std::vector<Call> calls) {
  for (Call& call : calls) judge_.add(call);
  entry.calls = std::move(calls);
  entry.waits_for_verdict = true;
}

void Pipeline::CaseRun::judge_waiting() {
  if (judge_.bytes_kept() == 0) return;
  pipeline_.hooks_.announce({});
  for (Entry& entry : entries_) {
    if (!std::exchange(entry.waits_for_verdict, false)) continue;
    give_verdict(entry, judge_, entry.calls, Probing::possible);
    if (entry.result.status != Status::pass) entry.kernel.reset();
    // Timed calls are set against the outputs for each set of inputs.
    entry.calls.resize(entry.kernel ? std::min<std::size_t>(entry.calls.size(), 2) : 0);
  }
  judge_.clear();
}

bool Pipeline::CaseRun::give_verdict(Entry& entry, CallJudge& judge, std::span<const Call> calls, Probing probing) {
  const ReferenceOptions options{method_.tolerance, pipeline_.harness_threads_, entry.arithmetic};
  Result verdict = entry.result;
  const Call* failed = judge.judge(calls, options, verdict);
  if (Result relaxed = entry.result;
      failed != nullptr && may_relax(entry) &&
      judge.judge(calls, {Tolerance::relaxed, options.threads, options.arithmetic}, relaxed) == nullptr &&
      relaxed.status == Status::pass) {
    verdict = relaxed;
    entry.result.tolerance = verdict.tolerance = name_of(Tolerance::relaxed);
    failed = nullptr;
  }
  if (failed != nullptr || !entry.result.error) entry.result = verdict;
  if (failed == nullptr) return true;
  const Case& judged = judge.judged_case();
  // A probe with other scales cannot be written out as this case.
  if (judged.inputs == case_.inputs && judged.output == case_.output)
    tensors_.wrong(entry.result, *failed->inputs, *failed->output);
  if (method_.find_meets) find_meets(entry, {judged, calls, *failed, options}, probing);
  return false;
}

bool Pipeline::CaseRun::may_relax(const Entry& entry) {
  return method_.relax_for_plugins && method_.tolerance == Tolerance::strict &&
         !pipeline_.runner(entry.backend).info().plugin.empty();
}

}  // namespace opsweep
