// A kernel's timed calls. Each gets other data than the one before, and its output and guards are checked outside the
// clock, so that a kernel cannot earn a time by skipping work. Two sets of inputs take turns: their right outputs are
// known from the trial, so the reference is needed only for an output with other bits.
#pragma once

#include "harness/timing/stopwatch.h"
#include "harness/trial/call.h"
#include "harness/trial/placed_tensors.h"

namespace opsweep {

class TimedCalls {
 public:
  /// Throws if the call fails.
  using Judge = std::function<void(Call)>;

  /// `kernels` differ only in where their memory lies, and each gets tensors of its own. `sound` holds a call that
  /// passed for each set of inputs.
  TimedCalls(Runner& runner, const Case& valid, std::vector<PreparedKernel> kernels, std::vector<Call> sound,
             Cache cache, Judge judge);

  /// So many samples, taken in a row.
  std::vector<Controlled> take(std::size_t count);

  /// Checks one more output whole, and the inputs.
  void finish();

  /// How many times faster a call is on data that the kernel has just seen than on new data, if that is beyond doubt.
  /// Such a kernel keeps results, and its time is that of looking them up.
  std::optional<double> gain_from_remembering();

 private:
  /// What is learnt of one call as its steps are carried out.
  struct Watched {
    const Call* sound;
    std::uint64_t number;
    Controlled sample{};
    std::shared_ptr<HostTensor> other_output{};  ///< Null while the output has the bits of the sound one.
    std::string damage{};
  };

  void copy_inputs(std::size_t set);
  void queue_call(Watched& watched, bool inspect_whole);
  void judge(const Watched& watched) const;
  /// The second of two calls in a row, whose first inputs are given.
  Watched second_call(const HostTensor& before, const HostTensor& input);

  Runner& runner_;
  std::vector<PreparedKernel> kernels_;
  std::vector<Call> sound_;
  Cache cache_;
  Judge judge_;
  std::deque<PlacedTensors> tensors_;
  /// For each set of inputs, those that are not constants, by their index. They are copied within the device.
  std::vector<std::map<std::size_t, GuardedTensor>> originals_;
  std::size_t setup_ = 0;
  std::size_t samples_ = 0;
  std::uint64_t calls_ = 0;
};

}  // namespace opsweep
