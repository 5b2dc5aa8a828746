#pragma once

#include <opsweep/ops/rope.h>

#include "ops/definition.h"

namespace opsweep::ops {

/// A rope problem, as its kernels see it.
struct RopeTask {
  explicit RopeTask(const Problem& problem);

  std::size_t batches;
  std::size_t heads;
  std::size_t tokens;
  std::size_t depth;
  std::size_t pairs;
  bool interleaved;
  std::size_t table_rows = 0;  ///< 0 without tables.

  /// Without tables, how far each pair turns from one position to the next, in units of 2^-64 of a circle. A product
  /// with the position then wraps at a whole circle, so that a large angle loses no precision.
  std::vector<std::uint64_t> turns;
};

}  // namespace opsweep::ops
