#include "harness/trial/call_judge.h"

#include <algorithm>

#include "harness/verdict/judge.h"

namespace opsweep {

void CallJudge::add(Call& call) {
  const auto same = std::ranges::find_if(
      kept_, [&](const Kept& kept) { return kept.inputs == call.inputs && kept.output->same_bytes(*call.output); });
  call.output = same != kept_.end() ? same->output : kept_.emplace_back(Kept{call.inputs, call.output}).output;
}

std::uint64_t CallJudge::bytes_kept() const {
  return kept_.empty() ? 0 : kept_.size() * kept_[0].output->bytes().size();
}

void CallJudge::clear() { kept_.clear(); }

const Tally& CallJudge::tally_of(const Call& call, const ReferenceOptions& options) {
  const std::pair rule(options.tolerance, to_string(options.arithmetic));
  Kept& own = *std::ranges::find(kept_, call.output, &Kept::output);
  if (!own.tallies.contains(rule)) {
    std::vector<Kept*> waiting;
    std::vector<const void*> outputs;
    for (Kept& kept : kept_) {
      if (kept.inputs != call.inputs || kept.tallies.contains(rule)) continue;
      waiting.push_back(&kept);
      outputs.push_back(kept.output->data());
    }
    std::vector<Tally> tallies = tally_outputs(case_.operation, case_.inputs, data_of(*call.inputs), outputs, options);
    for (std::size_t i = 0; i < waiting.size(); ++i) waiting[i]->tallies[rule] = std::move(tallies[i]);
  }
  return own.tallies[rule];
}

const Call* CallJudge::judge(std::span<const Call> calls, const ReferenceOptions& options, Result& result) {
  result.arithmetic = to_string(options.arithmetic);
  for (const Call& call : calls) {
    const Tally& tally = tally_of(call, options);
    const bool fails = !call.violation.empty() || tally.wrong().count > 0;
    if (fails || &call == calls.data()) apply_verdict(tally, call.output->info(), result);
    if (!fails) continue;
    result.status = Status::fail;
    if (!call.violation.empty()) result.reason = call.violation;
    if (!call.circumstance.empty()) result.reason.insert(0, call.circumstance + ": ");
    result.threads = static_cast<std::uint64_t>(call.threads);
    return &call;
  }
  return nullptr;
}

}  // namespace opsweep
