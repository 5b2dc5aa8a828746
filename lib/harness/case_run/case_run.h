// One case on its way through every backend. The other files of this folder each have one stage of that way.
#pragma once

#include <chrono>
#include <deque>

#include "harness/pipeline.h"
#include "harness/probes/kernel_meets.h"
#include "harness/trial/call_judge.h"
#include "harness/trial/trial.h"

namespace opsweep {

class Pipeline::CaseRun {
 public:
  CaseRun(Pipeline& pipeline, const Case& one, const CaseTensors& tensors, const std::vector<Activity>& skipped)
      : pipeline_(pipeline),
        method_(pipeline.method_.for_case_stored_with(tensors.stored_arithmetic)),
        case_(one),
        tensors_(tensors),
        skipped_(skipped),
        judge_(one) {}

  std::vector<Result> results();

 private:
  using Clock = std::chrono::steady_clock;
  using Phase = Activity::Phase;

  /// Ends a kernel's timing once its result holds the failure.
  struct TimedCallFailed : std::exception {};

  /// A kernel that is being timed has passed its probes, and cannot be interrupted for more.
  enum class Probing { possible, over };

  struct Entry {
    std::size_t backend;
    Result result;
    std::vector<Call> calls{};
    bool waits_for_verdict = false;
    std::optional<PreparedKernel> kernel{};  ///< Kept to be timed.
    std::string complaint{};
    Arithmetic arithmetic{};  ///< What it is judged under.
  };

  // case_run.cpp
  [[nodiscard]] bool is_skipped(std::size_t backend, const std::string& variant, bool for_meets = false) const;
  Entry& add_entry(std::size_t backend, const std::string& variant);
  void announce(Phase phase, const Entry& entry, int threads = 0);
  /// Runs `step`, and turns a refusal or a failure that leaves the runner sound into the entry's result.
  void attempt(Entry& entry, const std::function<void()>& step);
  static void add_complaint(Entry& entry);
  static std::uint64_t host_bytes();

  // calls.cpp
  void visit_backend(std::size_t backend);
  void judge_rejection(Result& result) const;
  void visit_variants(Entry& listing);
  const std::vector<HostTensor>& inputs();
  /// Empty if there is no room for them.
  const std::vector<HostTensor>& other_inputs_for(const BackendInfo& backend);
  void read_output(Entry& entry);
  PreparedKernel prepare(const Entry& entry, const std::string& variant, int threads = 0);
  void execute(Entry& entry, const std::string& variant);
  void sweep_threads(const Entry& entry, Clock::duration alone, const std::function<void(int threads)>& call);
  void call_with_threads(Entry& entry, const std::string& variant, int threads, const Trial& trial,
                         std::vector<Call>& calls);

  // verdicts.cpp
  /// Of outputs that wait for a reference which they can share.
  [[nodiscard]] std::uint64_t most_bytes_waiting() const;
  void submit(Entry& entry, std::vector<Call> calls);
  void judge_waiting();
  /// False if a call fails. The result is left alone if it has a verdict that the calls bear out.
  bool give_verdict(Entry& entry, CallJudge& judge, std::span<const Call> calls, Probing probing);
  bool may_relax(const Entry& entry);

  // probing.cpp
  void find_meets(Entry& entry, const FailedCalls& failure, Probing probing);
  /// Empty if the entry's variant does not take the probe, as where it has other scales.
  std::optional<Call> call_on_probe(const Entry& entry, const Probe& probe, bool for_meets);
  [[nodiscard]] std::vector<Case> probes_before_timing() const;
  /// On every kernel that is still to be timed, so that they share the probe's inputs and its reference.
  void run_probe(const Case& one);

  // timing.cpp
  void time(Entry& entry);
  Timing time_judged_calls(Entry& entry, const std::vector<PreparedKernel>& kernels);

  Pipeline& pipeline_;
  const Method method_;
  const Case& case_;
  const CaseTensors& tensors_;
  const std::vector<Activity>& skipped_;
  std::vector<HostTensor> inputs_;
  std::vector<HostTensor> other_inputs_;
  CallJudge judge_;
  std::deque<Entry> entries_;
};

}  // namespace opsweep
