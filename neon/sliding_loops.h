// The loops of a depthwise convolution that reads its input in place. It does so little arithmetic on each input that
// packing a band would take much of its time. product_loops.h defines the terms, and sliding_window.h has the kernel.
//
// The loops are: for each output row, for each panel, for each strip of that row.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "neon/product_loops.h"

namespace opsweep::cpu {

/// One strip times one panel. The kernel reads whole vectors, even past the end of a row.
struct SlidingStrip {
  std::array<const std::byte*, 5> rows;  ///< The input rows under the windows, at the panel's first channel.
  std::size_t row_pixels;
  std::size_t channels;
  std::size_t left;  ///< The first window's first pixel. In the padding, it wraps around.
  std::size_t pixels;
  std::size_t columns;
  std::uint8_t flip;  ///< Makes a code unsigned.
  std::uint8_t zero;  ///< The unsigned code of real 0.
  const void* panel;
  void* sums;  ///< These three are as in StripProduct.
  std::size_t pitch;
  std::array<float, 2> clamp;
};

using SlideWindow = void (*)(const SlidingStrip&);

/// The window is square, and an input row is at least a vector long. Of `kernels`, it takes the layout and the output
/// stage.
Kernel make_sliding_product(const Problem& problem, const Host& host, ProductKernels kernels, SlideWindow slide);

}  // namespace opsweep::cpu
