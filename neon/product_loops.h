// The part of matmul and conv2d that is the same on every target: packing, and the loops around the vector kernels.
//
// A band of input rows is staged with its padding, in the type that the multiplies take. A window is then a few runs
// at fixed offsets from its pixel, so no patch is ever copied. The weights are packed in panels of a few vectors'
// width. Each panel meets a strip of pixels at a time, and the strip's sums then go through the output stage.
#pragma once

#include "neon/host.h"
#include "ops/product.h"

namespace opsweep::cpu {

/// A multiple of every target's tile height.
inline constexpr std::size_t strip_pixels = 30;

/// Offsets and lengths count staged elements.
struct StripProduct {
  const void* band;
  std::span<const std::size_t> pixels;  ///< Readable up to a multiple of strip_pixels.
  std::span<const std::size_t> runs;
  std::size_t run_length;
  const void* panel;  ///< A row of sums to start from, then the weights.
  void* sums;
};

struct StripOutput {
  const ops::ProductTask& task;
  const void* sums;
  std::size_t pixels;
  std::size_t columns;
  const std::int32_t* biases;
  const std::int32_t* multipliers;
  const std::int32_t* shifts;
  void* output;
};

/// One way to multiply, on one target.
struct ProductKernels {
  std::size_t lanes;
  std::size_t element_bytes;  ///< Of staged inputs.
  std::size_t weight_bytes;
  std::size_t unit;          ///< The neighbouring terms that a lane adds at once.
  bool depthwise;            ///< Each lane has an input of its own.
  std::int32_t staged_zero;  ///< What real 0 is staged as.

  void (*stage)(const void* from, void* to, std::size_t count, std::int32_t change);
  std::vector<void (*)(const StripProduct&)> multiply;  ///< For panels of 1, 2, ... vectors.
  void (*finish)(const StripOutput&);
  /// For sums that already hold their bias, where every shift is to the right.
  void (*finish_quickly)(const StripOutput&);
};

Kernel make_product(const Problem& problem, const Host& host, ProductKernels kernels);

}  // namespace opsweep::cpu
