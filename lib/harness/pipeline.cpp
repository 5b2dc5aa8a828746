#include "harness/pipeline.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <deque>
#include <utility>

#include "harness/trial/trial.h"
#include "harness/verdict/judge.h"
#include "support/usage_error.h"

namespace opsweep {
namespace {

using Clock = std::chrono::steady_clock;
using Phase = Activity::Phase;

double nanoseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::nano>(Clock::now() - start).count();
}

void require_room(std::string_view place, std::uint64_t needed, std::uint64_t present) {
  if (needed > present)
    throw Unsupported(fmt::format("the case needs {} bytes, and {} has {}", needed, place, present));
}

std::uint64_t host_bytes() {
  return static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
}

}  // namespace

/// One case on its way through every backend.
class Pipeline::CaseRun {
 public:
  CaseRun(Pipeline& pipeline, const Case& one, const CaseTensors& tensors, const std::vector<Activity>& skipped)
      : pipeline_(pipeline), method_(pipeline.method_), case_(one), tensors_(tensors), skipped_(skipped) {}

  std::vector<Result> results() {
    for (std::size_t backend = 0; backend < pipeline_.names_.size(); ++backend) {
      if (!is_skipped(backend, "")) visit_backend(backend);
    }
    judge_waiting();
    if (method_.timing) time_passed();
    std::vector<Result> all;
    all.reserve(entries_.size());
    for (Entry& entry : entries_) all.push_back(std::move(entry.result));
    return all;
  }

 private:
  struct Entry {
    std::size_t backend;
    Result result;
    std::optional<PreparedOperator> prepared{};
    double prepare_ns = 0;
    std::string violation{};
    std::optional<std::size_t> output{};  ///< Its place in outputs_, while it waits for its verdict.
  };

  [[nodiscard]] bool is_skipped(std::size_t backend, const std::string& variant) const {
    return std::ranges::any_of(skipped_, [&](const Activity& skipped) {
      return skipped.backend == backend && (skipped.variant == variant || method_.variant != "all");
    });
  }

  Entry& add_entry(std::size_t backend, const std::string& variant) {
    return entries_.emplace_back(
        Entry{backend, {case_.name, case_.operation.name, pipeline_.names_[backend], variant}});
  }

  /// Runs `step`, and turns a refusal or a failure that leaves the worker sound into the entry's result.
  template <class Step>
  void attempt(Entry& entry, Step step) {
    const auto conclude = [&](Status status, std::string reason) {
      entry.result.status = status;
      entry.result.reason = std::move(reason);
      entry.prepared.reset();
    };
    const Clock::time_point start = Clock::now();
    try {
      step();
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
      const std::optional<BufferPool>& pool = pipeline_.pools_[entry.backend];
      if (!pool || pool->backend().info().memory == Memory::opencl) throw;
      conclude(Status::fail, error.what());
    }
    entry.result.duration_ns += nanoseconds_since(start);
  }

  void visit_backend(std::size_t backend) {
    Entry& first = add_entry(backend, "");
    if (case_.expects_rejection()) {
      if (!case_.rejection.empty()) return;
      first.result.status = Status::fail;
      first.result.reason = "validation accepts this case, which is expected to be rejected";
    } else if (tensors_.stored_output) {
      attempt(first, [&] { read_output(first); });
    } else if (method_.variant != "all") {
      attempt(first, [&] { execute(first, method_.variant); });
    } else {
      visit_variants(first);
    }
  }

  void visit_variants(Entry& listing) {
    const std::size_t backend = listing.backend;
    std::vector<std::string> variants;
    attempt(listing, [&] {
      pipeline_.hooks_.announce({Phase::prepare, backend});
      variants = pipeline_.backend(backend).variants(case_.operation, case_.inputs);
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

  void read_output(Entry& entry) {
    try {
      HostTensor output = tensors_.stored_output();
      inputs();
      keep(entry, std::move(output));
    } catch (const UsageError& error) {
      entry.result.status = Status::fail;
      entry.result.reason = error.what();
    }
  }

  /// The inputs, the backend's copy of every tensor and the outputs kept stay within three times the case's bytes.
  [[nodiscard]] bool has_room_for_an_output() const {
    if (outputs_.empty()) return true;
    const std::uint64_t output = outputs_[0].bytes().size();
    return 2 * case_.bytes() + outputs_.size() * output <= std::max<std::uint64_t>(3 * case_.bytes(), 192U << 20U);
  }

  PrepareOptions prepare_options(const std::string& variant) {
    PrepareOptions options{variant, method_.group_size, data_of(inputs())};
    const std::vector<InputSpec> specs = inputs_of(case_.operation);
    for (std::size_t i = 0; i < specs.size(); ++i) {
      if (!specs[i].constant) options.constants[i] = nullptr;
    }
    return options;
  }

  void execute(Entry& entry, const std::string& variant) {
    if (!has_room_for_an_output()) judge_waiting();
    const PrepareOptions options = prepare_options(variant);
    pipeline_.hooks_.announce({Phase::prepare, entry.backend, variant});
    const Backend& backend = pipeline_.backend(entry.backend);
    require_room("the device", case_.bytes(), backend.info().memory_bytes);
    const Clock::time_point start = Clock::now();
    const PreparedOperator prepared = backend.prepare(case_.operation, case_.inputs, options);
    entry.prepare_ns = nanoseconds_since(start);
    entry.result.variant = prepared.variant();

    pipeline_.hooks_.announce({Phase::run, entry.backend, prepared.variant()});
    Trial::Outcome outcome = trial(entry.backend).run(prepared, method_.repeat);
    if (!outcome.violation.empty()) trial_.reset();  // Its inputs or guards may be damaged.
    tensors_.computed(entry.backend, outcome.output);
    if (method_.timing) entry.prepared = prepared;
    entry.violation = outcome.violation;
    keep(entry, std::move(outcome.output));
  }

  /// One backend at a time holds the tensors, for all its variants and for their timing.
  const Trial& trial(std::size_t backend) {
    if (std::exchange(trial_backend_, backend) != backend) trial_.reset();
    return trial_ ? *trial_ : trial_.emplace(pipeline_.pool(backend), case_, inputs_, method_.timing.has_value());
  }

  /// Equal outputs are kept, and judged, once.
  void keep(Entry& entry, HostTensor output) {
    const auto same = std::ranges::find_if(outputs_, [&](const HostTensor& kept) {
      return std::memcmp(kept.data(), output.data(), output.bytes().size()) == 0;
    });
    entry.output = static_cast<std::size_t>(same - outputs_.begin());
    if (same == outputs_.end()) outputs_.push_back(std::move(output));
  }

  [[nodiscard]] std::vector<Tally> tallies(Tolerance tolerance) const {
    return tally_outputs(case_.operation, case_.inputs, data_of(inputs_), data_of(outputs_),
                         {tolerance, pipeline_.harness_threads_});
  }

  void judge_waiting() {
    if (outputs_.empty()) return;
    pipeline_.hooks_.announce({});
    const std::vector<Tally> asked = tallies(method_.tolerance);
    std::vector<Tally> relaxed;
    for (Entry& entry : entries_) {
      if (!entry.output) continue;
      const std::size_t index = *entry.output;
      entry.output.reset();
      Result& result = entry.result;
      apply_verdict(asked[index], outputs_[index].info(), result);
      if (!entry.violation.empty()) {
        result.status = Status::fail;
        result.reason = entry.violation;
      } else if (result.status == Status::fail && may_relax(entry)) {
        if (relaxed.empty()) relaxed = tallies(Tolerance::relaxed);
        if (relaxed[index].judged() > 0 && relaxed[index].wrong().count == 0) {
          apply_verdict(relaxed[index], outputs_[index].info(), result);
          result.tolerance = name_of(Tolerance::relaxed);
        }
      }
      if (result.status == Status::fail) tensors_.wrong(result, inputs_, outputs_[index]);
    }
    outputs_.clear();
  }

  bool may_relax(const Entry& entry) {
    return method_.relax_for_plugins && method_.tolerance == Tolerance::strict &&
           !pipeline_.backend(entry.backend).info().plugin.empty();
  }

  void time_passed() {
    for (Entry& entry : entries_) {
      if (!entry.prepared) continue;
      const PreparedOperator prepared = *entry.prepared;
      entry.prepared.reset();
      pipeline_.hooks_.announce({Phase::run, entry.backend, entry.result.variant});
      if (entry.result.status == Status::pass) attempt(entry, [&] { entry.result.timing = time(entry, prepared); });
    }
    trial_.reset();
    for (Entry& entry : entries_) {
      std::optional<Timing>& timing = entry.result.timing;
      if (!timing) continue;
      pipeline_.hooks_.announce({Phase::prepare, entry.backend, entry.result.variant});
      const std::optional<double> copy = pipeline_.stopwatch_.copy_time(pipeline_.pool(entry.backend), timing->bytes);
      if (copy) timing->share_of_copy = *copy / timing->median_ns;
    }
  }

  Timing time(const Entry& entry, const PreparedOperator& prepared) {
    const Backend& backend = pipeline_.backend(entry.backend);
    std::deque<Trial> others;
    std::vector<Setup> setups;
    const auto add = [&](const PreparedOperator& own, const Trial& tensors) {
      setups.push_back({own, {tensors.inputs().begin(), tensors.inputs().end()}, tensors.output()});
    };
    add(prepared, trial(entry.backend));
    while (std::ssize(setups) < setup_count(backend.info(), case_.bytes())) {
      add(backend.prepare(case_.operation, case_.inputs, prepare_options(prepared.variant())),
          others.emplace_back(pipeline_.pool(entry.backend), case_, inputs_, true));
    }
    Timing timing = pipeline_.stopwatch_.time(backend, setups, workload(case_.operation, case_.inputs));
    timing.prepare_ns = entry.prepare_ns;
    return timing;
  }

  Pipeline& pipeline_;
  const Method& method_;
  const Case& case_;
  const CaseTensors& tensors_;
  const std::vector<Activity>& skipped_;
  std::vector<HostTensor> inputs_;
  std::vector<HostTensor> outputs_;
  std::deque<Entry> entries_;
  std::optional<Trial> trial_;
  std::size_t trial_backend_ = 0;
};

Pipeline::Pipeline(const Method& method, std::vector<std::string> backend_names, int threads, Hooks hooks)
    : method_(method),
      names_(std::move(backend_names)),
      hooks_(std::move(hooks)),
      pools_(names_.size()),
      stopwatch_(method.timing.value_or(TimingOptions{})),
      harness_threads_(threads) {}

BufferPool& Pipeline::pool(std::size_t backend) {
  std::optional<BufferPool>& pool = pools_[backend];
  try {
    return pool ? *pool : pool.emplace(hooks_.open(backend));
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
