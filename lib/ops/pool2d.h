#pragma once

#include <opsweep/ops/pool2d.h>

#include <algorithm>

#include "ops/definition.h"

namespace opsweep::ops {

/// The windows along the height or the width.
struct PoolAxis {
  std::size_t size;  ///< Of the input.
  std::size_t outputs;
  std::size_t window;
  std::size_t stride;
  std::size_t before;  ///< Padding.

  /// The inputs under an output's window. There is at least one.
  [[nodiscard]] std::size_t begin(std::size_t output) const { return std::max(output * stride, before) - before; }
  [[nodiscard]] std::size_t end(std::size_t output) const { return std::min(output * stride + window - before, size); }
};

/// From a mean or a maximum to what is stored. cl_kernels/pool2d_forms.cl has the same struct.
/// Codes give (mean - zero) * factor + offset. The clamp is in stored values.
struct PoolScaling {
  std::int32_t zero = 0;  ///< The input code nearest to real 0, so that a sum less as many of these fits int32.
  float factor = 1;
  float offset = 0;
  float low = 0;
  float high = 0;
  std::uint32_t keeps_codes = 0;  ///< All of that changes no code.
  /// With count_padding, the taps of a whole window; else 0. A sum is then divided by this, and of the distance from
  /// `out_offset` to `offset` a window takes only the share of its taps that are not padding.
  float divisor = 0;
  float out_offset = 0;
};

/// A pool2d problem, as its kernels see it.
struct PoolTask {
  explicit PoolTask(const Problem& problem);

  bool averages;
  std::size_t images;
  PoolAxis height;
  PoolAxis width;
  std::size_t channels;
  PoolScaling scaling;
};

}  // namespace opsweep::ops
