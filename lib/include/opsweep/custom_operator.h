// Adding an operator at run time. It can then be validated, computed by the `reference` backend, offered to plugins
// and judged, like any other.
#pragma once

#include <opsweep/arithmetic.h>
#include <opsweep/operation.h>

#include <functional>
#include <span>

namespace opsweep {

/// What one output element should be, as a real value.
struct ExactValue {
  double value;
  /// The absolute error that a sound float32 kernel may have, or infinity if any result passes. opsweep adds what
  /// storing in the output's type costs, and widens it under the other tolerances.
  double bound;
};

/// Both functions get every parameter that was given or has a default.
struct CustomOperator {
  OperatorInfo info;
  /// Describes the output. Throws InvalidArgument for all that the operator rejects.
  std::function<TensorInfo(const Params& params, const std::vector<TensorInfo>& inputs)> output;
  /// Sets every element of `exact`. `data` is host memory, which load_element reads.
  std::function<void(const Params& params, const std::vector<TensorInfo>& inputs, const std::vector<const void*>& data,
                     std::span<ExactValue> exact)>
      reference;
};

/// Throws InvalidArgument if the name is taken or the description is unsound. No other thread may be using the
/// library, and iterators into `operators()` become invalid.
OPSWEEP_API void register_operator(CustomOperator custom);

/// A reference whose bounds depend on what the kernel is allowed.
using ReferenceUnderArithmetic = std::function<void(const Params& params, const std::vector<TensorInfo>& inputs,
                                                    const std::vector<const void*>& data, const Arithmetic& arithmetic,
                                                    std::span<ExactValue> exact)>;

/// The same with such a reference in place of `custom.reference`.
OPSWEEP_API void register_operator(CustomOperator custom, ReferenceUnderArithmetic reference);

}  // namespace opsweep
