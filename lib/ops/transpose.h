#pragma once

#include <opsweep/ops/transpose.h>

#include "ops/definition.h"

namespace opsweep::ops {

/// A transpose, as its kernels see it: a copy from one strided layout to another.
struct CopyTask {
  /// Strides are in elements.
  struct Dimension {
    std::size_t size;
    std::size_t from;
    std::size_t to;
  };

  explicit CopyTask(const Problem& problem);

  /// In the order of the output's memory, innermost first, and merged wherever both layouts allow. There is at least
  /// one. If `tiled()`, the one that is contiguous in the input has been moved to second place.
  std::vector<Dimension> dimensions;

  /// The first dimension is contiguous on both sides.
  [[nodiscard]] bool has_rows() const { return dimensions[0].from == 1 && dimensions[0].to == 1; }
  /// The first is contiguous in the output and the second in the input, so that square tiles suit both.
  [[nodiscard]] bool tiled() const {
    return !has_rows() && dimensions.size() > 1 && dimensions[0].to == 1 && dimensions[1].from == 1;
  }
};

}  // namespace opsweep::ops
