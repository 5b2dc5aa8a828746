// The order of the stages, and what becomes of a refusal or a failure in any of them.
#include "harness/case_run/case_run.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

namespace opsweep {

std::vector<Result> Pipeline::CaseRun::results() {
  for (std::size_t backend = 0; backend < pipeline_.names_.size(); ++backend) {
    if (!is_skipped(backend, "")) visit_backend(backend);
  }
  judge_waiting();
  for (const Case& probe : probes_before_timing()) run_probe(probe);
  std::vector<Result> all;
  for (Entry& entry : entries_) {
    if (entry.kernel) attempt(entry, [&] { time(entry); });
    add_complaint(entry);
    // What fails with every element within its bound has a fault that no arithmetic allows.
    if (Result& result = entry.result;
        method_.find_meets && result.status == Status::fail && result.error && result.meets.empty())
      result.meets = meets_none;
    all.push_back(std::move(entry.result));
  }
  return all;
}

bool Pipeline::CaseRun::is_skipped(std::size_t backend, const std::string& variant, bool for_meets) const {
  return std::ranges::any_of(skipped_, [&](const Activity& skipped) {
    return skipped.backend == backend && skipped.for_meets == for_meets &&
           (skipped.variant == variant || method_.variant != "all");
  });
}

Pipeline::CaseRun::Entry& Pipeline::CaseRun::add_entry(std::size_t backend, const std::string& variant) {
  return entries_.emplace_back(Entry{backend, {case_.name, case_.operation.name, pipeline_.names_[backend], variant}});
}

void Pipeline::CaseRun::announce(Phase phase, const Entry& entry, int threads) {
  pipeline_.hooks_.announce({phase, entry.backend, entry.result.variant, threads});
}

void Pipeline::CaseRun::attempt(Entry& entry, const std::function<void()>& step) {
  std::optional<Runner>& runner = pipeline_.runners_[entry.backend];
  const auto conclude = [&](Status status, std::string reason) {
    entry.result.status = status;
    entry.result.reason = std::move(reason);
    entry.kernel.reset();
    if (runner) runner->abandon();
  };
  const Clock::time_point start = Clock::now();
  try {
    step();
    // What the step released goes now, so that a crash in doing so has this owner.
    if (runner) runner->wait();
  } catch (const TimedCallFailed&) {
    conclude(Status::fail, entry.result.reason);
  } catch (const NotOffered& error) {
    entry.result.not_offered = true;
    conclude(Status::unsupported, error.what());
  } catch (const Unsupported& error) {
    conclude(Status::unsupported, error.what());
  } catch (const std::bad_alloc&) {
    conclude(Status::unsupported,
             fmt::format("the case's tensors take {} bytes, and too little of the host's {} can be had", case_.bytes(),
                         host_bytes()));
  } catch (const BuildError& error) {
    const std::string log = error.what();
    pipeline_.hooks_.log(entry.result.backend + " " + log.substr(0, log.find(' ')), log);
    conclude(Status::fail, log.substr(0, log.find(":\n")));
  } catch (const Error& error) {
    if (!runner || runner->info().memory == Memory::opencl) throw;
    conclude(Status::fail, error.what());
  }
  if (runner && entry.complaint.empty()) entry.complaint = runner->take_complaint();
  entry.result.duration_ns += std::chrono::duration<double, std::nano>(Clock::now() - start).count();
}

void Pipeline::CaseRun::add_complaint(Entry& entry) {
  if (entry.complaint.empty()) return;
  Result& result = entry.result;
  result.reason = entry.complaint + (result.status == Status::fail ? "; " + result.reason : "");
  result.status = Status::fail;
  result.timing.reset();
  result.meets.clear();
}

std::uint64_t Pipeline::CaseRun::host_bytes() {
  return static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
}

}  // namespace opsweep
