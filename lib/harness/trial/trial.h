#pragma once

#include "harness/cases/case.h"
#include "harness/trial/guarded_tensor.h"

namespace opsweep {

/// A case's tensors on one backend, and the checks that need no reference.
class Trial {
 public:
  struct Outcome {
    HostTensor output;
    std::string violation;  ///< A stray write, a changed input, an unwritten element or a changing result.
  };

  Trial(BufferPool& pool, const Case& valid, const std::vector<HostTensor>& inputs, bool for_timing);

  /// Runs `repeat` times, and demands the same bits of each.
  [[nodiscard]] Outcome run(const PreparedOperator& prepared, std::uint64_t repeat) const;

  [[nodiscard]] std::span<const Tensor> inputs() const { return {tensors_.data(), data_.size()}; }
  [[nodiscard]] const Tensor& output() const { return output_; }

 private:
  void run_once(const PreparedOperator& prepared, std::byte prefill) const;
  [[nodiscard]] const GuardedTensor& guarded_output() const { return in_place_ ? guarded_.front() : guarded_.back(); }
  [[nodiscard]] std::string input_damage() const;
  [[nodiscard]] std::string unwritten(const HostTensor& first) const;
  [[nodiscard]] std::string difference(const HostTensor& first, std::uint64_t run) const;

  const Backend& backend_;
  const std::vector<HostTensor>& data_;
  std::vector<InputSpec> specs_;
  bool in_place_;
  std::vector<GuardedTensor> guarded_;  ///< The inputs, then the output unless it is the first of them.
  std::vector<Tensor> tensors_;
  Tensor output_;
};

}  // namespace opsweep
