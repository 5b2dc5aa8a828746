#pragma once

#include <opsweep/ops/binary.h>

#include "ops/definition.h"

namespace opsweep::ops {

/// What kernels compute. cl_kernels/binary.cl has the same order.
enum class BinaryForm : std::uint32_t { sum, product, quotient };

/// A binary problem, as its kernels see it. With x and y the stored floats, or the codes less their offsets, the
/// stored result is x * x_factor + y * y_factor + offset, x * y * x_factor + offset, or x / y * x_factor + offset,
/// clamped to [low, high]. cl_kernels/binary.cl has the same struct.
struct BinaryTask {
  explicit BinaryTask(const Problem& problem);

  BinaryForm form = BinaryForm::sum;
  std::int32_t x_offset = 0;
  std::int32_t y_offset = 0;
  float x_factor = 1;
  float y_factor = 1;
  float offset = 0;
  float low = 0;  ///< Whole numbers, for codes.
  float high = 0;
};

}  // namespace opsweep::ops
