#include "harness/verdict/judge.h"

#include <fmt/core.h>
#include <opsweep/judge.h>

#include <mutex>

#include "harness/verdict/diagnosis.h"

namespace opsweep {

std::vector<Tally> tally_outputs(const Operation& operation, const std::vector<TensorInfo>& inputs,
                                 const std::vector<const void*>& data, const std::vector<const void*>& outputs,
                                 const ReferenceOptions& options) {
  const TensorInfo output = validate(operation, inputs);
  std::vector<Tally> tallies(outputs.size());
  std::mutex merging;
  const auto consume = [&](const ReferenceBlock& block) {
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      Tally part;
      part.add(block, output, outputs[i]);
      const std::scoped_lock lock(merging);
      tallies[i].merge(part);
    }
  };
  compute_reference(operation, inputs, data, consume, options);
  return tallies;
}

void apply_verdict(const Tally& tally, const TensorInfo& output, Result& result) {
  result.error = tally.stats(output.shape);
  if (tally.judged() == 0) {
    result.status = Status::unsupported;
    result.reason = "no element of this case can be judged";
  } else if (tally.wrong().count > 0) {
    result.status = Status::fail;
    result.reason = diagnose(tally.wrong(), output);
  } else {
    result.status = Status::pass;
    result.reason.clear();
  }
}

Verdict judge(const Operation& operation, const std::vector<TensorInfo>& inputs, const std::vector<const void*>& data,
              const void* output, const ReferenceOptions& options) {
  const TensorInfo info = validate(operation, inputs);
  const Tally tally = tally_outputs(operation, inputs, data, {output}, options)[0];
  Result result;
  apply_verdict(tally, info, result);
  if (tally.wrong().count > 0) {
    const auto& [expected, got] = tally.wrong().first.front();
    result.reason += fmt::format("; at {} it gave {:.9g}, expected {:.9g} within {:.3g}",
                                 spelled_index(info.shape, expected.index), got, expected.value, expected.bound);
  }
  return {result.status == Status::pass, tally.judged(), tally.wrong().count, tally.stats(info.shape).worst_ratio,
          result.reason};
}

}  // namespace opsweep
