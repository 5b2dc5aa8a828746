#include "harness/pipeline.h"

#include <fmt/core.h>

#include <utility>

#include "harness/case_run/case_run.h"

namespace opsweep {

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
