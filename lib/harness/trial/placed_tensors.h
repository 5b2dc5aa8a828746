#pragma once

#include <deque>

#include "harness/trial/guarded_tensor.h"

namespace opsweep {

/// An output holds one of these before a call. An element that keeps both, in two calls, was never written. The first
/// is NaN as a float.
inline constexpr std::array prefills{std::byte{0xFF}, std::byte{0x5A}};

/// One set of a case's tensors in a runner. Every function only queues its steps.
class PlacedTensors {
 public:
  /// Which tensors a case's `misalign` shifts. If all were always shifted alike, a kernel could test just one address.
  enum class Shifted { all, one };

  PlacedTensors(Runner& runner, const Case& valid, bool for_timing, Shifted shifted = Shifted::all);

  /// The inputs, then the output.
  [[nodiscard]] std::span<const Place> places() const { return places_; }
  [[nodiscard]] const GuardedTensor& input(std::size_t index) const { return tensors_.at(index); }
  [[nodiscard]] const GuardedTensor& output() const { return in_place_ ? tensors_.front() : tensors_.back(); }
  [[nodiscard]] bool in_place() const { return in_place_; }
  /// The name of the tensor that is misaligned, if it is the only one.
  [[nodiscard]] const std::string& only_misaligned() const { return only_misaligned_; }

  /// Writes the inputs, and fills the output.
  void set_up(const std::vector<HostTensor>& inputs, std::byte prefill) const;
  /// Leaves nothing of use for a kernel that has kept a pointer.
  void spoil_inputs() const;
  /// If `damage` is empty, says there what became of an input or of its guards.
  void check_inputs(const std::vector<HostTensor>& inputs, std::string& damage) const;

 private:
  std::vector<InputSpec> specs_;
  bool in_place_;
  std::deque<GuardedTensor> tensors_;
  std::vector<Place> places_;
  std::string only_misaligned_;
};

/// The index of the first element where `piece`, which starts `offset` bytes in, differs from `wanted`.
std::optional<std::size_t> first_difference(const HostTensor& wanted, std::size_t offset,
                                            std::span<const std::byte> piece);

}  // namespace opsweep
