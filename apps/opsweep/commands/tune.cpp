#include <opsweep/tuning.h>

#include <filesystem>
#include <utility>

#include "commands/backend_flags.h"
#include "commands/commands.h"
#include "commands/selection_flags.h"
#include "io/files.h"
#include "report/console.h"
#include "report/table.h"
#include "support/text.h"
#include "workers/sweep.h"

namespace opsweep::commands {
namespace {

/// A smaller gain is as likely to be noise.
constexpr double least_gain = 1.03;

struct Measured {
  TunedChoice choice;
  double nanoseconds = HUGE_VAL;
};

/// Searches one case at a time, so that an interrupted search keeps what it has found.
class Search {
 public:
  Search(const Settings& settings, Memory memory) : settings_(settings) {
    if (memory == Memory::opencl) group_sizes_ = {0, 16, 32, 64, 128, 256, 512, 1024};
  }

  /// The backend's own choice and the best one. They are the same unless the gain holds when measured again.
  std::pair<Measured, Measured> run(const SweepCase& one) {
    const Measured own = fastest(one, {});
    Measured best = own;
    for (const std::size_t group_size : group_sizes_) {
      const Measured found = fastest(one, {settings_.variant.empty() ? "all" : settings_.variant, group_size});
      if (found.nanoseconds < best.nanoseconds) best = found;
      any_ran_ = any_ran_ || found.nanoseconds < HUGE_VAL;
    }
    // The least of many noisy times flatters the winner.
    if (best.choice != own.choice) best = fastest(one, best.choice);
    return {own, best.nanoseconds * least_gain < own.nanoseconds ? best : own};
  }

  [[nodiscard]] std::size_t failures() const { return failures_; }
  /// If no candidate was run at all: why the first was refused.
  [[nodiscard]] std::string refusal() const { return any_ran_ || failures_ > 0 ? "" : refusal_; }

 private:
  /// Only what passed its verdict has a time.
  Measured fastest(const SweepCase& one, const TunedChoice& forced) {
    Settings settings = settings_;
    settings.variant = forced.variant;
    settings.group_size = forced.group_size;
    Measured best;
    for (const Result& result : run_cases({one}, settings)) {
      if (result.timing && result.timing->median_ns < best.nanoseconds)
        best = {{result.variant, forced.group_size}, result.timing->median_ns};
      if (result.status == Status::unsupported && refusal_.empty()) refusal_ = result.reason;
      if (!is_failure(result.status)) continue;
      ++failures_;
      fmt::print("passed over {} with group size {}: {}\n", printable(result.variant), forced.group_size,
                 printable(result.reason));
    }
    return best;
  }

  const Settings& settings_;
  std::vector<std::size_t> group_sizes_{0};
  std::size_t failures_ = 0;
  bool any_ran_ = false;
  std::string refusal_;
};

}  // namespace

int tune(const Invocation& invocation) {
  CommandLine line(invocation);
  SelectionOptions options{.default_mode = Mode::benchmark, .skip_rejected = true};
  BackendFlags backends;
  backends.default_names = {"cl"};
  std::string output;
  line.text("--output FILE", "The tuning file; choices that it holds for other cases and devices are kept", output);
  add_selection_flags(line, options);
  backends.add_to(line);
  backends.add_timing(line, 0.05);
  Settings& settings = backends.settings;
  line.parse();
  // The file is what is being made, and must not steer the search.
  const std::string tuning_flag = std::exchange(settings.backend_options.tuning_file, "");
  if (output.empty()) output = tuning_flag;
  if (output.empty() || output == "-") throw UsageError("tune needs --output FILE");

  options.seed = settings.seed;
  Selection selection(options);
  check_writable(output);
  Tuning tuning = std::filesystem::exists(output) ? Tuning::load(output) : Tuning();
  const FoundBackends found = backends.resolve();
  if (found.infos.size() != 1) throw UsageError("tune takes one backend");
  const BackendInfo& backend = found.infos[0];
  Console(stdout).start({.action = "bench", .backends = found.infos});

  Search search(settings, backend.memory);
  while (const std::optional<SweepCase> one = selection.next()) {
    const auto [own, best] = search.run(*one);
    if (interruption() != 0) return 128 + interruption();
    if (best.nanoseconds == HUGE_VAL) {
      fmt::print("no candidate passed: {}\n", printable(one->name));
      continue;
    }
    tuning.set(backend, one->operation, one->inputs, best.choice);
    write_file(output, tuning.text());
    fmt::print("{:>9} {:5.2f}x  {}  [{}, group size {}]\n", format_duration(best.nanoseconds),
               own.nanoseconds / best.nanoseconds, printable(one->name), printable(best.choice.variant),
               best.choice.group_size);
  }
  write_file(output, tuning.text());
  if (!search.refusal().empty() && options.shard.count == 1)
    throw UsageError("{} supported no case; the first was refused because: {}", backend.name, search.refusal());
  return search.failures() == 0 ? 0 : 1;
}

}  // namespace opsweep::commands
