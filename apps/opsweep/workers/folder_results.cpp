#include "workers/folder_results.h"

#include <filesystem>

#include "harness/timing/statistics.h"
#include "harness/verdict/judge.h"
#include "io/npy.h"
#include "support/usage_error.h"

namespace opsweep {
namespace {

/// `bound` has one value, or one for each element.
std::vector<Expected> expected_elements(const NpyValues& expected, const std::string& bound_file) {
  const NpyValues bound = read_npy_values(bound_file);
  if (bound.values.size() != 1 && bound.shape != expected.shape) {
    throw UsageError("{} is {}, but must be one number, or {} like the expected values", bound_file,
                     to_string(bound.shape), to_string(expected.shape));
  }
  std::vector<Expected> elements;
  for (std::size_t i = 0; i < expected.values.size(); ++i) {
    const double value = expected.values[i];
    const double given = bound.values[bound.values.size() == 1 ? 0 : i];
    // A bound that is relative to a NaN is a NaN.
    const double size = std::isnan(value) && std::isnan(given) ? 0 : given;
    if (!(size >= 0))
      throw UsageError("{}: the bound of {} is {}, but must be 0 or more", bound_file, spelled_index(expected.shape, i),
                       size);
    elements.push_back({i, value, size});
  }
  return elements;
}

void judge_custom_case(const CaseFiles& files, Result& result) {
  if (files.output.empty()) throw UsageError("cases.json names no output for this case");
  const NpyValues expected = read_npy_values(files.inputs.at(0));
  const std::vector<Expected> elements = expected_elements(expected, files.inputs.at(1));
  const HostTensor output = read_npy(files.output);
  const TensorInfo& info = output.info();
  if (info.shape != expected.shape) {
    throw UsageError("{} is {}, but must be {} like the expected values", files.output, to_string(info.shape),
                     to_string(expected.shape));
  }
  Tally tally;
  tally.add({info.dtype, elements}, info, output.data());
  apply_verdict(tally, info, result);
}

/// Empty if the case counts as computed.
std::string why_not_computed(const CaseFiles& files, const Settings& settings) {
  if (!files.unsupported.empty()) return files.unsupported;
  std::error_code error;
  const bool missing = !std::filesystem::exists(files.output, error) && !error;
  return settings.skip_missing && missing ? "the folder has no output for it" : "";
}

}  // namespace

std::vector<Result> results_settled_by_folder(const SweepCase& one, const Settings& settings) {
  if (!one.files) return {};
  const bool custom = one.operation.name == custom_op;
  std::vector<Result> results;
  for (const BackendChoice& backend : settings.backends) {
    Result result{.id = one.name, .op = one.operation.name, .backend = backend.name, .status = Status::unsupported};
    if (backend.stored) {
      result.reason = why_not_computed(*one.files, settings);
    } else if (custom) {
      result.reason = "a custom case has no operator to run; `check` judges its output";
    }
    if (result.reason.empty() && !custom) return {};
    try {
      if (result.reason.empty()) judge_custom_case(*one.files, result);
    } catch (const UsageError& error) {
      result.status = Status::fail;
      result.reason = error.what();
    }
    results.push_back(std::move(result));
  }
  return results;
}

void add_stored_times(const SweepCase& one, Result& result) {
  if (!one.files || one.files->times_ns.empty() || result.status != Status::pass) return;
  const std::vector<double>& times = one.files->times_ns;
  const Quartiles spread = quartiles(times);
  const Workload work = one.operation.name == custom_op ? Workload{} : workload(one.operation, one.inputs);
  result.timing = {.median_ns = spread.median,
                   .q1_ns = spread.q1,
                   .q3_ns = spread.q3,
                   .samples = times.size(),
                   .clock = "given",
                   .cache = "given",
                   .bytes = work.bytes,
                   .operations = work.operations,
                   .gb_per_s = static_cast<double>(work.bytes) / spread.median,
                   .min_ns = std::ranges::min(times)};
}

}  // namespace opsweep
