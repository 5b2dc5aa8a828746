#pragma once

#include <opsweep/ops/reduce.h>

#include "ops/definition.h"

namespace opsweep::ops {

/// A mean is a scaled sum, and a minimum is the peak of the negated values.
enum class ReduceForm { sum, squares, product, peak, index };

/// Up to three dimensions that lie apart in a tensor, the innermost first.
struct Walk {
  std::array<std::size_t, 3> sizes{1, 1, 1};
  std::array<std::size_t, 3> strides{};

  [[nodiscard]] std::size_t count() const { return sizes[0] * sizes[1] * sizes[2]; }

  [[nodiscard]] std::size_t offset(std::size_t index) const {
    if (index < sizes[0]) return index * strides[0];
    const std::size_t outer = index / sizes[0];
    return index % sizes[0] * strides[0] + outer % sizes[1] * strides[1] + outer / sizes[1] * strides[2];
  }
};

/// A reduce problem, as its kernels see it. With neighbouring axes of a kind joined, kept and reduced ones
/// alternate. The last two form a matrix, and the two walks lead to every such matrix.
struct ReduceTask {
  /// Throws Unsupported if the exponent of a quantized product might not fit in 32 bits.
  explicit ReduceTask(const Problem& problem);

  std::size_t rows = 1;
  std::size_t columns = 1;
  bool along = true;  ///< Each row is reduced; otherwise each column.
  Walk kept;
  Walk reduced;

  ReduceForm form = ReduceForm::sum;
  bool negated = false;
  /// The output, less its offset, is the reduction of the floats or of (code - offset), times factor * 2^exponent.
  float factor = 1;
  std::int32_t exponent = 0;  ///< For a quantized product.

  /// The elements that one matrix adds to an output.
  [[nodiscard]] std::size_t length() const { return along ? columns : rows; }
  /// The outputs that one matrix adds to.
  [[nodiscard]] std::size_t lines() const { return along ? rows : columns; }

 private:
  void join_axes(const Shape& shape, const std::vector<bool>& is_reduced);
  void set_scaling(ReduceFunction fn, const TensorInfo& input, const TensorInfo& output);
};

}  // namespace opsweep::ops
