#include "harness/probes/kernel_meets.h"

#include <algorithm>
#include <deque>

#include "harness/probes/probes.h"
#include "harness/probes/slips.h"

namespace opsweep {
namespace {

Computed computed_by(const Call& call, const Case& one) {
  return {one.operation, one.inputs, data_of(*call.inputs), call.output->data()};
}

/// The bounds of narrow formats overlap: on ordinary data, int8 can pass for bf16. So one more probe has factors that
/// the format holds exactly, and the next does not. This is the fill to make it from; empty if there is none.
std::string_view fill_to_fit(const Arithmetic& arithmetic) {
  if (arithmetic.operands == Arithmetic::Operands::int8) return arithmetic.int8_block > 0 ? "integers" : "";
  return arithmetic.operands == Arithmetic::Operands::exact ? "" : "sparse";
}

void fit_to_format(std::vector<HostTensor>& inputs, const Arithmetic& arithmetic) {
  if (arithmetic.operands != Arithmetic::Operands::int8) {
    inputs = with_rounded_factors(inputs, arithmetic.operands);
    return;
  }
  // Every other block gets a scale of its own.
  HostTensor& input = inputs[0];
  const auto depth = static_cast<std::size_t>(input.info().shape.back());
  generate(input, 1,
           [&](std::size_t i) { return input.get(i) / (i % depth / arithmetic.int8_block % 2 == 0 ? 1 : 4); });
}

/// A kernel's calls on probes, each made when it is first needed.
class ProbeCalls {
 public:
  ProbeCalls(std::uint64_t seed, const CallOnProbe& call_on) : seed_(seed), call_on_(call_on) {}

  /// Empty if a probe could not be called, and no other fails.
  std::optional<bool> all_pass(const Case& one, const ReferenceOptions& options) {
    std::vector<Case> probes = probes_of(one, options.arithmetic);
    if (probes.empty()) return true;
    if (!call_on_) return std::nullopt;
    all_were_called_ = true;
    if (!std::ranges::all_of(probes, [&](const Case& probe) { return passes(probe, call_for(probe), options); }))
      return false;
    probes.push_back(one);
    const auto to_fit = std::ranges::find(probes, fill_to_fit(options.arithmetic), [](const Case& probe) {
      return probe.params.get_or<std::string>("fill", "uniform");
    });
    if (to_fit != probes.end()) {
      Probe fitted(*to_fit, seed_, options.threads);
      fit_to_format(fitted.inputs, options.arithmetic);
      if (!passes(fitted.one, call_on_(fitted), options)) return false;
    }
    return all_were_called_ ? std::optional(true) : std::nullopt;
  }

 private:
  const std::optional<Call>& call_for(const Case& probe) {
    const auto [place, is_new] = calls_.try_emplace(probe.id);
    if (is_new) place->second = call_on_(probes_.emplace_back(probe, seed_, 1));
    return place->second;
  }

  bool passes(const Case& probe, const std::optional<Call>& call, const ReferenceOptions& options) {
    all_were_called_ = all_were_called_ && call;
    return !call || (call->violation.empty() && is_within(computed_by(*call, probe), options));
  }

  std::uint64_t seed_;
  const CallOnProbe& call_on_;
  std::deque<Probe> probes_;
  std::map<std::string, std::optional<Call>> calls_;
  bool all_were_called_ = true;
};

}  // namespace

std::string meets_of(const FailedCalls& failure, std::uint64_t seed, const CallOnProbe& call_on) {
  if (std::ranges::any_of(failure.calls, [](const Call& call) { return !call.violation.empty(); }))
    return std::string(meets_none);
  ProbeCalls probes(seed, call_on);
  Slips slips(failure.one, *failure.failed.inputs);
  const auto confirm = [&](const Arithmetic& candidate) -> std::optional<bool> {
    const ReferenceOptions options{failure.judged_under.tolerance, failure.judged_under.threads, candidate};
    for (const Call& call : failure.calls) {
      const bool is_the_failed = call.output == failure.failed.output;
      if (!is_the_failed && !is_within(computed_by(call, failure.one), options)) return false;
    }
    if (const std::optional<bool> pass = probes.all_pass(failure.one, options)) return pass;
    return slips.confirm_from_output(failure.failed.output->data(), failure.judged_under, candidate);
  };
  try {
    return tightest_arithmetic(computed_by(failure.failed, failure.one), failure.judged_under, confirm);
  } catch (const std::bad_alloc&) {
    return std::string(meets_unknown);
  }
}

}  // namespace opsweep
