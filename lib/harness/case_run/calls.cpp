// Gets each backend's outputs.
#include <fmt/core.h>

#include <algorithm>

#include "harness/case_run/case_run.h"
#include "harness/trial/other_inputs.h"
#include "support/usage_error.h"

namespace opsweep {
namespace {

/// A larger case has room for one set of inputs only.
constexpr std::uint64_t most_bytes_for_other_inputs = 2ULL << 30U;

void require_room(std::string_view place, std::uint64_t needed, std::uint64_t present) {
  if (needed > present)
    throw Unsupported(fmt::format("the case needs {} bytes, and {} has {}", needed, place, present));
}

}  // namespace

void Pipeline::CaseRun::visit_backend(std::size_t backend) {
  Entry& first = add_entry(backend, "");
  if (case_.expects_rejection()) {
    judge_rejection(first.result);
  } else if (tensors_.stored_output) {
    attempt(first, [&] { read_output(first); });
  } else if (method_.variant != "all") {
    attempt(first, [&] { execute(first, method_.variant); });
  } else {
    visit_variants(first);
  }
}

void Pipeline::CaseRun::judge_rejection(Result& result) const {
  if (case_.rejection.empty()) {
    result.reason = "validation accepts this case, which is expected to be rejected";
  } else if (case_.rejection.find(case_.expected_reason) == std::string::npos) {
    result.reason = fmt::format("it is expected to be rejected for \"{}\", but is because {}", case_.expected_reason,
                                case_.rejection);
  }
  if (!result.reason.empty()) result.status = Status::fail;
}

void Pipeline::CaseRun::visit_variants(Entry& listing) {
  const std::size_t backend = listing.backend;
  std::vector<std::string> variants;
  attempt(listing, [&] {
    announce(Phase::prepare, listing);
    variants = pipeline_.runner(backend).variants(case_, method_.allowed());
    if (variants.empty()) throw Unsupported("it has no kernel for this case");
  });
  if (!variants.empty()) entries_.pop_back();
  for (const std::string& variant : variants) {
    if (is_skipped(backend, variant)) continue;
    Entry& entry = add_entry(backend, variant);
    attempt(entry, [&] { execute(entry, variant); });
  }
}

const std::vector<HostTensor>& Pipeline::CaseRun::inputs() {
  if (inputs_.empty()) {
    require_room("the host", 3 * case_.bytes(), host_bytes());
    pipeline_.hooks_.announce({});
    inputs_ = tensors_.inputs();
  }
  return inputs_;
}

const std::vector<HostTensor>& Pipeline::CaseRun::other_inputs_for(const BackendInfo& backend) {
  static const std::vector<HostTensor> none;
  if (case_.bytes() > std::min({most_bytes_for_other_inputs, host_bytes() / 8, backend.memory_bytes / 4})) return none;
  if (other_inputs_.empty()) {
    pipeline_.hooks_.announce({});
    const auto seed = tensors_.seeded ? std::optional(method_.seed) : std::nullopt;
    other_inputs_ = other_inputs(case_, inputs_, seed, pipeline_.harness_threads_);
  }
  return other_inputs_;
}

void Pipeline::CaseRun::read_output(Entry& entry) {
  try {
    const auto output = std::make_shared<const HostTensor>(tensors_.stored_output());
    entry.arithmetic = method_.arithmetic.value_or(tensors_.stored_arithmetic);
    submit(entry, {{&inputs(), output}});
  } catch (const UsageError& error) {
    entry.result.status = Status::fail;
    entry.result.reason = error.what();
  }
}

PreparedKernel Pipeline::CaseRun::prepare(const Entry& entry, const std::string& variant, int threads) {
  pipeline_.hooks_.announce({Phase::prepare, entry.backend, variant, threads});
  Runner& runner = pipeline_.runner(entry.backend);
  require_room("the device", case_.bytes(), runner.info().memory_bytes);
  return runner.prepare(case_, inputs_, {variant, method_.group_size, threads, method_.allowed()});
}

void Pipeline::CaseRun::execute(Entry& entry, const std::string& variant) {
  if (judge_.bytes_kept() > most_bytes_waiting()) judge_waiting();
  inputs();
  pipeline_.hooks_.announce({Phase::prepare, entry.backend, variant});
  Runner& runner = pipeline_.runner(entry.backend);
  Clock::time_point start = Clock::now();
  const PreparedKernel kernel = prepare(entry, variant);
  const Clock::duration preparing = Clock::now() - start;
  entry.result.variant = kernel.variant;
  entry.arithmetic = method_.arithmetic.value_or(kernel.declared);
  const std::vector<HostTensor>& other = other_inputs_for(runner.info());
  announce(Phase::run, entry);
  start = Clock::now();
  const Trial trial(runner, case_, inputs_, other, method_.timing.has_value());
  std::vector<Call> calls = trial.run(kernel, method_.repeat);
  const Clock::duration alone = preparing + (Clock::now() - start);
  tensors_.computed(entry.backend, *calls[0].output);
  if (method_.sweep_threads && runner.info().memory == Memory::host && !other.empty())
    sweep_threads(entry, alone, [&](int threads) { call_with_threads(entry, variant, threads, trial, calls); });
  if (method_.timing) entry.kernel = kernel;
  submit(entry, std::move(calls));
}

void Pipeline::CaseRun::sweep_threads(const Entry& entry, Clock::duration alone,
                                      const std::function<void(int threads)>& call) {
  const BackendInfo& backend = pipeline_.runner(entry.backend).info();
  if (pipeline_.thread_sweeps_[entry.backend].run(backend, case_, method_.seed, alone, call)) return;
  const std::string& name = entry.result.backend;
  pipeline_.hooks_.log(name + " threads", name +
                                              " is slow with more threads than free cores, so only some cases try 2, "
                                              "3, 4 and 8; --threads N runs all with N");
}

void Pipeline::CaseRun::call_with_threads(Entry& entry, const std::string& variant, int threads, const Trial& trial,
                                          std::vector<Call>& calls) {
  try {
    entry.result.threads = static_cast<std::uint64_t>(threads);  // For the repro, if this throws.
    const PreparedKernel kernel = prepare(entry, variant, threads);
    announce(Phase::run, entry, threads);
    Call& call = calls.emplace_back(trial.run_once(kernel));
    call.circumstance = fmt::format("with {} threads", threads);
    call.threads = threads;
    judge_.add(call);
  } catch (const Unsupported&) {  // NOLINT(bugprone-empty-catch): a kernel need not take every number of threads.
  }
  entry.result.threads = 0;
}

}  // namespace opsweep
