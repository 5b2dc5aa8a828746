#include <filesystem>

#include "commands/backend_flags.h"
#include "commands/commands.h"
#include "harness/cases/simpler_cases.h"
#include "harness/trial/other_inputs.h"
#include "io/files.h"
#include "io/npy.h"
#include "io/vector_folder.h"
#include "report/console.h"
#include "support/text.h"
#include "workers/first_failure.h"
#include "workers/repro.h"

namespace opsweep::commands {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view subfolder = "0001";

Failure shrink_id(Failure failure, const Settings& settings) {
  for (;;) {
    const std::vector<Case> simpler = simpler_cases(failure.one);
    std::optional<Failure> smaller = first_failure({simpler.begin(), simpler.end()}, settings);
    if (!smaller) return failure;
    failure = std::move(*smaller);
  }
}

bool depends_on_data(const SweepCase& one, Settings settings) {
  for (int other_seeds = 0; other_seeds < 8; ++other_seeds) {
    ++settings.seed;
    if (!first_failure({one}, settings)) return true;
  }
  return false;
}

/// A smaller id has other data. This keeps the data, and cuts the first input down around what fails.
class DataShrinker {
 public:
  DataShrinker(Failure failure, const Settings& settings, const std::string& folder)
      : failure_(std::move(failure)),
        settings_(settings),
        folder_(folder),
        inputs_(make_inputs(failure_.one, settings.seed)) {
    write_case_tensors(folder_, std::string(subfolder), failure_.one, inputs_, nullptr);
    if (try_first_input(inputs_[0])) return;
    // Then it was the data of the later calls.
    inputs_ = other_inputs(failure_.one, inputs_, settings.seed, 1);
    write_case_tensors(folder_, std::string(subfolder), failure_.one, inputs_, nullptr);
  }

  Failure shrink() {
    while (cut_once()) {
    }
    write_case_tensors(folder_, std::string(subfolder), failure_.one, inputs_, nullptr);
    VectorIndex index;
    index.add(failure_.one, failure_.one.name, std::string(subfolder));
    index.write(folder_);
    return failure_;
  }

 private:
  bool cut_once() {
    for (std::size_t axis = 0; axis < inputs_[0].info().shape.size(); ++axis) {
      for (HostTensor& slice : slices_of(inputs_[0], axis)) {
        if (std::optional<Failure> smaller = try_first_input(slice)) {
          failure_ = std::move(*smaller);
          inputs_[0] = std::move(slice);
          return true;
        }
      }
    }
    return false;
  }

  [[nodiscard]] std::optional<Failure> try_first_input(const HostTensor& slice) const {
    std::vector<std::pair<std::string, std::string>> files;
    for (const InputSpec& spec : inputs_of(failure_.one.operation))
      files.emplace_back(spec.name, fs::path(folder_) / subfolder / (spec.name + ".npy"));
    write_npy(files[0].second, slice);
    Params params = failure_.one.params;
    for (const char* key : {"shape", "out_shape", "fill", "fill_range"}) params.erase(key);
    try {
      return first_failure({case_from_files(operator_keys(failure_.one.operation.name), params, files)}, settings_);
    } catch (const UsageError&) {
      return std::nullopt;  // The slice does not fit the other inputs.
    }
  }

  Failure failure_;
  const Settings& settings_;
  std::string folder_;
  std::vector<HostTensor> inputs_;
};

std::string unused_folder() {
  std::string name = "shrunk";
  for (int number = 2; fs::exists(name); ++number) name = fmt::format("shrunk-{}", number);
  return name;
}

}  // namespace

int shrink(const Invocation& invocation) {
  CommandLine line(invocation);
  BackendFlags backends;
  backends.default_names = {"cpu"};
  std::vector<std::string> targets;
  std::string folder;
  line.positionals("CASE_ID", "A case that fails", targets);
  line.text("--dir DIR", "For the vector folder of a failure that depends on the data (default shrunk)", folder);
  backends.add_to(line);
  line.footer("The standard output gets the smallest case's id, and the standard error the rest.");
  line.parse();
  if (targets.size() != 1 || !looks_like_case_id(targets[0]))
    throw UsageError("write it as: opsweep shrink CASE_ID --backend NAME");
  const SweepCase start = parse_case_id(targets[0]);
  if (!start.rejection.empty()) throw UsageError("{}", start.rejection);
  if (backends.resolve().choices.size() != 1) throw UsageError("shrink takes one backend");
  Settings& settings = backends.settings;

  std::optional<Failure> failure = first_failure({start}, settings);
  if (!failure)
    throw UsageError("the case does not fail on {}, so there is nothing to shrink", settings.backends[0].name);
  // Another variant's failure would be another fault.
  if (settings.variant == "all") settings.variant = failure->result.variant;
  Failure smallest = shrink_id(*failure, settings);
  fmt::print("{}\n", smallest.one.id);
  std::fflush(stdout);

  if (depends_on_data(smallest.one, settings)) {
    if (folder.empty()) folder = unused_folder();
    make_empty_folder(folder);
    smallest = DataShrinker(smallest, settings, folder).shrink();
    settings.vector_folder = folder;
    smallest.one.files.emplace();
    std::vector results{smallest.result};
    describe_results(smallest.one, settings, results);
    smallest.result = results[0];
    fmt::print(stderr, "The failure depends on the data. {} holds {} with the smallest inputs that show it.\n",
               printable(folder), smallest.one.id);
  }
  fmt::print(stderr, "{}", describe_failure(smallest.result));
  return 0;
}

}  // namespace opsweep::commands
