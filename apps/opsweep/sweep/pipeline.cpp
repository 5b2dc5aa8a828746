#include "sweep/pipeline.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <deque>
#include <utility>

#include "datasets/core/text.h"
#include "datasets/core/usage_error.h"
#include "io/npy.h"
#include "io/vector_folder.h"
#include "report/host_info.h"
#include "verdict/judge.h"
#include "verdict/trial.h"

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
  CaseRun(Pipeline& pipeline, const Case& one, const std::vector<Activity>& skipped)
      : pipeline_(pipeline), settings_(pipeline.settings_), case_(one), skipped_(skipped) {}

  std::vector<Result> results() {
    for (std::size_t backend = 0; backend < settings_.backends.size(); ++backend) {
      if (!is_skipped(backend, "")) visit_backend(backend);
    }
    judge_waiting();
    if (settings_.timing) time_passed();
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
      return skipped.backend == backend && (skipped.variant == variant || settings_.variant != "all");
    });
  }

  Entry& add_entry(std::size_t backend, const std::string& variant) {
    return entries_.emplace_back(
        Entry{backend, {case_.name, case_.operation.name, settings_.backends[backend].name, variant}});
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
      const std::optional<Stage>& stage = pipeline_.stages_[entry.backend];
      if (!stage || stage->backend().info().memory == Memory::opencl) throw;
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
    } else if (settings_.backends[backend].name == files_backend) {
      attempt(first, [&] { read_output(first); });
    } else if (settings_.variant != "all") {
      attempt(first, [&] { execute(first, settings_.variant); });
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
      inputs_ = load_inputs(case_, settings_.seed, pipeline_.harness_threads_);
    }
    return inputs_;
  }

  void read_output(Entry& entry) {
    const TensorInfo wanted = validate(case_.operation, case_.inputs);
    try {
      if (!case_.files || case_.files->output.empty()) throw UsageError("cases.json names no output for this case");
      const TensorInfo found = read_npy_info(case_.files->output);
      if (found.shape != wanted.shape || found.dtype != wanted.dtype) {
        throw UsageError("{} is {} {}, but must be {} {}", case_.files->output, name_of(found.dtype),
                         to_string(found.shape), name_of(wanted.dtype), to_string(wanted.shape));
      }
      inputs();
      keep(entry, read_npy(case_.files->output));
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
    PrepareOptions options{variant, settings_.group_size, data_of(inputs())};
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
    Trial::Outcome outcome = trial(entry.backend).run(prepared, settings_.repeat);
    if (!outcome.violation.empty()) trial_.reset();  // Its inputs or guards may be damaged.
    if (entry.backend == 0 && !settings_.output_file.empty()) write_npy(settings_.output_file, outcome.output);
    if (settings_.timing) entry.prepared = prepared;
    entry.violation = outcome.violation;
    keep(entry, std::move(outcome.output));
  }

  /// One backend at a time holds the tensors, for all its variants and for their timing.
  const Trial& trial(std::size_t backend) {
    if (std::exchange(trial_backend_, backend) != backend) trial_.reset();
    return trial_ ? *trial_ : trial_.emplace(pipeline_.stage(backend), case_, inputs_, settings_.timing.has_value());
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
    std::vector<const HostTensor*> outputs;
    outputs.reserve(outputs_.size());
    for (const HostTensor& output : outputs_) outputs.push_back(&output);
    return judge(case_, inputs_, outputs, {tolerance, pipeline_.harness_threads_});
  }

  void judge_waiting() {
    if (outputs_.empty()) return;
    pipeline_.hooks_.announce({});
    const std::vector<Tally> asked = tallies(settings_.tolerance);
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
      if (result.status == Status::fail && !settings_.dump_folder.empty()) {
        write_case_tensors(settings_.dump_folder, dump_subfolder(result), case_, inputs_, &outputs_[index]);
      }
    }
    outputs_.clear();
  }

  bool may_relax(const Entry& entry) {
    return settings_.relax_for_plugins && settings_.tolerance == Tolerance::strict &&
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
      const std::optional<double> copy = pipeline_.stopwatch_.copy_time(pipeline_.stage(entry.backend), timing->bytes);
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
          others.emplace_back(pipeline_.stage(entry.backend), case_, inputs_, true));
    }
    Timing timing = pipeline_.stopwatch_.time(backend, setups, workload(case_.operation, case_.inputs));
    timing.prepare_ns = entry.prepare_ns;
    return timing;
  }

  Pipeline& pipeline_;
  const Settings& settings_;
  const Case& case_;
  const std::vector<Activity>& skipped_;
  std::vector<HostTensor> inputs_;
  std::vector<HostTensor> outputs_;
  std::deque<Entry> entries_;
  std::optional<Trial> trial_;
  std::size_t trial_backend_ = 0;
};

Pipeline::Pipeline(const Settings& settings, Hooks hooks)
    : settings_(settings),
      hooks_(std::move(hooks)),
      stages_(settings.backends.size()),
      stopwatch_(settings.timing.value_or(TimingOptions{})),
      harness_threads_(std::max(usable_cores() / settings.jobs, 1)) {}

Stage& Pipeline::stage(std::size_t backend) {
  std::optional<Stage>& stage = stages_[backend];
  try {
    return stage ? *stage : stage.emplace(settings_.backends[backend].open(settings_.backend_options));
  } catch (const Unsupported& error) {
    // It opened before the sweep, so it is lost and not merely unsupported.
    throw Error(fmt::format("the backend no longer opens: {}", error.what()));
  }
}

std::vector<Result> Pipeline::evaluate(const Case& one, const std::vector<Activity>& skipped) {
  return CaseRun(*this, one, skipped).results();
}

std::string dump_subfolder(const Result& result) {
  return fmt::format("{}-{:016x}", result.op, stable_hash(result.id + "\n" + result.backend + "\n" + result.variant));
}

}  // namespace opsweep
