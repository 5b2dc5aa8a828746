// A prepared kernel's untimed calls, with the checks that need no reference. One call proves little: a kernel may keep
// its first pointers, its first result or dirty scratch. So it is called again on new data, and then at new addresses.
#pragma once

#include "harness/trial/call.h"
#include "harness/trial/placed_tensors.h"

namespace opsweep {

class Trial {
 public:
  /// Without `other` inputs, which is for want of memory, there is one set of tensors and one output to judge.
  Trial(Runner& runner, const Case& valid, const std::vector<HostTensor>& inputs, const std::vector<HostTensor>& other,
        bool for_timing);

  /// The first call comes first, and the one on other data second. The first is made `repeat` times, and must give the
  /// same bits each time.
  [[nodiscard]] std::vector<Call> run(const PreparedKernel& kernel, std::uint64_t repeat) const;

  /// The first call alone.
  [[nodiscard]] Call run_once(const PreparedKernel& kernel) const;

 private:
  void queue(const PreparedKernel& kernel, const PlacedTensors& tensors, std::byte prefill, Call& call,
             const GuardedTensor::Visit& visit) const;
  /// Gives `call` an output, and the visitor that fills it.
  [[nodiscard]] GuardedTensor::Visit keep_output(Call& call) const;
  void queue_repeats(const PreparedKernel& kernel, std::uint64_t repeat, Call& first) const;

  Runner& runner_;
  const std::vector<HostTensor>& inputs_;
  const std::vector<HostTensor>& other_;
  TensorInfo output_;
  std::deque<PlacedTensors> sets_;
};

}  // namespace opsweep
