#pragma once

#include <opsweep/arithmetic.h>
#include <opsweep/operation.h>

namespace opsweep {

using Inputs = std::vector<TensorInfo>;

/// A validated operation with every default filled in: all that a kernel is chosen from.
struct Problem {
  Operation operation;
  Inputs inputs;
  TensorInfo output;
  std::vector<const void*> constants{};  ///< Host data or null, for each input. Valid during prepare only.
  Arithmetic allowed{};                  ///< A backend of ours offers no variant that needs more.
  /// For each input and then the output: its strides, or none if it is dense. A kernel gets strides only where its
  /// backend has said that it takes them.
  std::vector<Strides> strides{};

  /// Input `index`, or after the last of them the output.
  [[nodiscard]] const TensorInfo& tensor(std::size_t index) const {
    return index < inputs.size() ? inputs[index] : output;
  }
  [[nodiscard]] Strides strides_of(std::size_t index) const {
    return strides[index].empty() ? dense_strides(tensor(index).shape) : strides[index];
  }
};

}  // namespace opsweep
