// Times the kernels that passed.
#include <fmt/core.h>

#include <utility>

#include "harness/case_run/case_run.h"
#include "harness/timing/timed_calls.h"

namespace opsweep {
namespace {

/// The narrowest type that a kernel may multiply in. Empty for an operator that is not made of products.
std::optional<DataType> product_factors(const Case& valid, const Arithmetic& allowed) {
  if (!is_product(valid.operation.name)) return std::nullopt;
  const DataType type = valid.inputs[0].dtype;
  if (is_quantized(type) || allowed.operands == Arithmetic::Operands::int8) return DataType::qasymm8_signed;
  return type == DataType::bf16 || allowed.operands == Arithmetic::Operands::bf16 ? DataType::bf16 : DataType::f32;
}

}  // namespace

void Pipeline::CaseRun::time(Entry& entry) {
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

Timing Pipeline::CaseRun::time_judged_calls(Entry& entry, const std::vector<PreparedKernel>& kernels) {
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

}  // namespace opsweep
