#pragma once

#include <opsweep/ops/softmax.h>

#include "ops/definition.h"

namespace opsweep::ops {

enum class SoftmaxForm { plain, logarithm, fixed_point };

/// A softmax or log_softmax problem, as its kernels see it.
struct SoftmaxTask {
  explicit SoftmaxTask(const Problem& problem);

  Lines lines{};
  SoftmaxForm form = SoftmaxForm::plain;
  double gain = 1;  ///< z = gain * (x - max x), where x is the stored float or code.

  /// Fixed point: exp z in Q0.31 for codes 0 to 255 below the maximum, then a 0 for spare lanes.
  [[nodiscard]] std::vector<std::int32_t> exp_table() const;
};

/// From this fixed-point sum on, every result is the lowest code, so a sum may saturate here.
inline constexpr std::int32_t softmax_sum_limit = 1 << 28;

}  // namespace opsweep::ops
