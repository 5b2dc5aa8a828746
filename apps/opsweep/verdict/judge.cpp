#include "verdict/judge.h"

#include <mutex>

#include "io/vector_folder.h"
#include "verdict/diagnosis.h"

namespace opsweep {

std::vector<Tally> judge(const Case& valid, const std::vector<HostTensor>& inputs,
                         const std::vector<const HostTensor*>& outputs, const ReferenceOptions& options) {
  std::vector<Tally> tallies(outputs.size());
  std::mutex merging;
  const auto consume = [&](const ReferenceBlock& block) {
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      Tally part;
      part.add(block, *outputs[i]);
      const std::scoped_lock lock(merging);
      tallies[i].merge(part);
    }
  };
  compute_reference(valid.operation, valid.inputs, data_of(inputs), consume, options);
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

}  // namespace opsweep
