#include "harness/pipeline.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <set>
#include <utility>

#include "harness/probes/kernel_meets.h"
#include "harness/probes/probes.h"
#include "harness/timing/timed_calls.h"
#include "harness/trial/call_judge.h"
#include "harness/trial/other_inputs.h"
#include "harness/trial/trial.h"
#include "support/text.h"
#include "support/usage_error.h"

namespace opsweep {
namespace {

using Clock = std::chrono::steady_clock;
using Phase = Activity::Phase;

/// A larger case has room for one set of inputs only.
constexpr std::uint64_t most_bytes_for_other_inputs = 2ULL << 30U;

/// Ends a kernel's timing once its result holds the failure.
struct TimedCallFailed : std::exception {};

void require_room(std::string_view place, std::uint64_t needed, std::uint64_t present) {
  if (needed > present)
    throw Unsupported(fmt::format("the case needs {} bytes, and {} has {}", needed, place, present));
}

std::uint64_t host_bytes() {
  return static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
}

/// The narrowest type that a kernel may multiply in. Empty for an operator that is not made of products.
std::optional<DataType> product_factors(const Case& valid, const Arithmetic& allowed) {
  if (!is_product(valid.operation.name)) return std::nullopt;
  const DataType type = valid.inputs[0].dtype;
  if (is_quantized(type) || allowed.operands == Arithmetic::Operands::int8) return DataType::qasymm8_signed;
  return type == DataType::bf16 || allowed.operands == Arithmetic::Operands::bf16 ? DataType::bf16 : DataType::f32;
}

}  // namespace

/// One case on its way through every backend.
class Pipeline::CaseRun {
 public:
  CaseRun(Pipeline& pipeline, const Case& one, const CaseTensors& tensors, const std::vector<Activity>& skipped)
      : pipeline_(pipeline),
        method_(pipeline.method_.for_case_stored_with(tensors.stored_arithmetic)),
        case_(one),
        tensors_(tensors),
        skipped_(skipped),
        judge_(one) {}

  std::vector<Result> results() {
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

 private:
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

  [[nodiscard]] bool is_skipped(std::size_t backend, const std::string& variant, bool for_meets = false) const {
    return std::ranges::any_of(skipped_, [&](const Activity& skipped) {
      return skipped.backend == backend && skipped.for_meets == for_meets &&
             (skipped.variant == variant || method_.variant != "all");
    });
  }

  Entry& add_entry(std::size_t backend, const std::string& variant) {
    return entries_.emplace_back(
        Entry{backend, {case_.name, case_.operation.name, pipeline_.names_[backend], variant}});
  }

  void announce(Phase phase, const Entry& entry, int threads = 0) {
    pipeline_.hooks_.announce({phase, entry.backend, entry.result.variant, threads});
  }

  /// Runs `step`, and turns a refusal or a failure that leaves the runner sound into the entry's result.
  template <class Step>
  void attempt(Entry& entry, Step step) {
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
               fmt::format("the case's tensors take {} bytes, and too little of the host's {} can be had",
                           case_.bytes(), host_bytes()));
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

  static void add_complaint(Entry& entry) {
    if (entry.complaint.empty()) return;
    Result& result = entry.result;
    result.reason = entry.complaint + (result.status == Status::fail ? "; " + result.reason : "");
    result.status = Status::fail;
    result.timing.reset();
    result.meets.clear();
  }

  void visit_backend(std::size_t backend) {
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

  void judge_rejection(Result& result) const {
    if (case_.rejection.empty()) {
      result.reason = "validation accepts this case, which is expected to be rejected";
    } else if (case_.rejection.find(case_.expected_reason) == std::string::npos) {
      result.reason = fmt::format("it is expected to be rejected for \"{}\", but is because {}", case_.expected_reason,
                                  case_.rejection);
    }
    if (!result.reason.empty()) result.status = Status::fail;
  }

  void visit_variants(Entry& listing) {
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

  const std::vector<HostTensor>& inputs() {
    if (inputs_.empty()) {
      require_room("the host", 3 * case_.bytes(), host_bytes());
      pipeline_.hooks_.announce({});
      inputs_ = tensors_.inputs();
    }
    return inputs_;
  }

  /// Empty if there is no room for them.
  const std::vector<HostTensor>& other_inputs_for(const BackendInfo& backend) {
    static const std::vector<HostTensor> none;
    if (case_.bytes() > std::min({most_bytes_for_other_inputs, host_bytes() / 8, backend.memory_bytes / 4}))
      return none;
    if (other_inputs_.empty()) {
      pipeline_.hooks_.announce({});
      const auto seed = tensors_.seeded ? std::optional(method_.seed) : std::nullopt;
      other_inputs_ = other_inputs(case_, inputs_, seed, pipeline_.harness_threads_);
    }
    return other_inputs_;
  }

  void read_output(Entry& entry) {
    try {
      const auto output = std::make_shared<const HostTensor>(tensors_.stored_output());
      entry.arithmetic = method_.arithmetic.value_or(tensors_.stored_arithmetic);
      submit(entry, {{&inputs(), output}});
    } catch (const UsageError& error) {
      entry.result.status = Status::fail;
      entry.result.reason = error.what();
    }
  }

  PreparedKernel prepare(const Entry& entry, const std::string& variant, int threads = 0) {
    pipeline_.hooks_.announce({Phase::prepare, entry.backend, variant, threads});
    Runner& runner = pipeline_.runner(entry.backend);
    require_room("the device", case_.bytes(), runner.info().memory_bytes);
    return runner.prepare(case_, inputs_, {variant, method_.group_size, threads, method_.allowed()});
  }

  /// Of outputs that wait for a reference which they can share.
  [[nodiscard]] std::uint64_t most_bytes_waiting() const { return std::max<std::uint64_t>(case_.bytes(), 64U << 20U); }

  void execute(Entry& entry, const std::string& variant) {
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

  void sweep_threads(const Entry& entry, Clock::duration alone, const std::function<void(int threads)>& call) {
    const BackendInfo& backend = pipeline_.runner(entry.backend).info();
    if (pipeline_.thread_sweeps_[entry.backend].run(backend, case_, method_.seed, alone, call)) return;
    const std::string& name = entry.result.backend;
    pipeline_.hooks_.log(name + " threads", name +
                                                " is slow with more threads than free cores, so only some cases try 2, "
                                                "3, 4 and 8; --threads N runs all with N");
  }

  void call_with_threads(Entry& entry, const std::string& variant, int threads, const Trial& trial,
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

  void submit(Entry& entry, std::vector<Call> calls) {
    for (Call& call : calls) judge_.add(call);
    entry.calls = std::move(calls);
    entry.waits_for_verdict = true;
  }

  void judge_waiting() {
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

  /// False if a call fails. The result is left alone if it has a verdict that the calls bear out.
  bool give_verdict(Entry& entry, CallJudge& judge, std::span<const Call> calls, Probing probing) {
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

  void find_meets(Entry& entry, const FailedCalls& failure, Probing probing) {
    // Every probe's inputs are held at once.
    const bool can_probe = probing == Probing::possible && !tensors_.stored_output &&
                           case_.bytes() < host_bytes() / 16 && !is_skipped(entry.backend, entry.result.variant, true);
    const auto call_on = [&](const Probe& probe) {
      Entry aside{entry.backend, {.variant = entry.result.variant, .threads = entry.result.threads}};
      std::optional<Call> call;
      attempt(aside, [&] { call = call_on_probe(aside, probe, true); });
      pipeline_.hooks_.announce({});
      return call;
    };
    entry.result.meets = meets_of(failure, method_.seed, can_probe ? call_on : CallOnProbe());
  }

  /// Empty if the entry's variant does not take the probe, as where it has other scales.
  std::optional<Call> call_on_probe(const Entry& entry, const Probe& probe, bool for_meets) {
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

  [[nodiscard]] std::vector<Case> probes_before_timing() const {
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

  /// On every kernel that is still to be timed, so that they share the probe's inputs and its reference.
  void run_probe(const Case& one) {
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

  bool may_relax(const Entry& entry) {
    return method_.relax_for_plugins && method_.tolerance == Tolerance::strict &&
           !pipeline_.runner(entry.backend).info().plugin.empty();
  }

  void time(Entry& entry) {
    std::vector kernels{std::exchange(entry.kernel, std::nullopt).value_or(PreparedKernel{})};
    Runner& runner = pipeline_.runner(entry.backend);
    while (kernels.size() < setup_count(runner.info(), case_.bytes()))
      kernels.push_back(prepare(entry, entry.result.variant));
    announce(Phase::run, entry);
    Timing timing = time_judged_calls(entry, kernels);
    timing.prepare_ns = kernels[0].prepare_ns;
    kernels.clear();
    announce(Phase::prepare, entry);
    pipeline_.stopwatch_.compare_with_copy(runner, timing);
    if (const auto factors = product_factors(case_, entry.arithmetic); factors && runner.info().memory == Memory::host)
      pipeline_.stopwatch_.compare_with_peak(*factors, timing);
    entry.result.timing = timing;
  }

  Timing time_judged_calls(Entry& entry, const std::vector<PreparedKernel>& kernels) {
    const auto judge = [&](Call call) {
      pipeline_.hooks_.announce({});
      judge_.add(call);
      const bool passed = give_verdict(entry, judge_, {&call, 1}, Probing::over);
      judge_.clear();
      announce(Phase::run, entry);
      if (!passed) throw TimedCallFailed();
    };
    Runner& runner = pipeline_.runner(entry.backend);
    const Cache cache = method_.timing.value_or(TimingOptions{}).cache;
    TimedCalls calls(runner, case_, kernels, std::move(entry.calls), cache, judge);
    Turn turn = runner.take_timed_turn();
    const Timing timing = pipeline_.stopwatch_.time(
        runner.info(), [&](std::size_t count) { return calls.take(count); }, workload(case_.operation, case_.inputs));
    turn.reset();
    calls.finish();
    if (runner.info().plugin.empty()) return timing;
    const std::optional<double> gain = calls.gain_from_remembering();
    if (!gain) return timing;
    entry.result.reason =
        fmt::format("it keeps results: a call on data that it has seen is {:.1f} times as fast as on new data", *gain);
    throw TimedCallFailed();
  }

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

Pipeline::Pipeline(const Method& method, std::vector<std::string> backend_names, int threads, Hooks hooks)
    : method_(method),
      names_(std::move(backend_names)),
      hooks_(std::move(hooks)),
      runners_(names_.size()),
      thread_sweeps_(names_.size()),
      stopwatch_(method.timing.value_or(TimingOptions{})),
      harness_threads_(threads) {}

Runner& Pipeline::runner(std::size_t backend) {
  std::optional<Runner>& runner = runners_[backend];
  try {
    return runner ? *runner : runner.emplace(hooks_.connect(backend));
  } catch (const Unsupported& error) {
    // It opened before the sweep, so it is lost and not merely unsupported.
    throw Error(fmt::format("the backend no longer opens: {}", error.what()));
  }
}

std::vector<Result> Pipeline::evaluate(const Case& one, const CaseTensors& tensors,
                                       const std::vector<Activity>& skipped) {
  return CaseRun(*this, one, tensors, skipped).results();
}

}  // namespace opsweep
