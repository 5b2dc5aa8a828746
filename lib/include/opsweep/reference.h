// The double-precision reference: for each output element, what it should be and how far off it may be.
#pragma once

#include <opsweep/arithmetic.h>
#include <opsweep/operation.h>

#include <functional>
#include <span>

namespace opsweep {

enum class Tolerance { strict, relaxed, half };

constexpr std::array<std::string_view, 3> choice_names(Tolerance /*tag*/) { return {"strict", "relaxed", "half"}; }

struct Expected {
  std::size_t index;  ///< Into the flattened output.
  double value;       ///< Unrounded. For a quantized output, a saturated code.
  double bound;       ///< 0 asks for exactly `value`; infinity means that the element is not judged.
};

struct ReferenceBlock {
  /// The output's type, or an integer type of its size where every bit must be kept.
  DataType read_as;
  std::span<const Expected> elements;
  /// If set, it accepts further values for one of the elements, as where any of several indices is right.
  std::function<bool(const Expected& element, double value)> also_right{};
};

struct OPSWEEP_SINCE_2 ReferenceOptions {
  Tolerance tolerance = Tolerance::strict;
  int threads = 1;  ///< Above 1, blocks arrive from several threads at once.
  Arithmetic arithmetic{};
};

/// Gives `consume` every output element once, a few thousand at a time. `data` is host memory.
OPSWEEP_API void compute_reference(const Operation& operation, const std::vector<TensorInfo>& inputs,
                                   const std::vector<const void*>& data,
                                   const std::function<void(const ReferenceBlock&)>& consume,
                                   const ReferenceOptions& options = {});

}  // namespace opsweep
