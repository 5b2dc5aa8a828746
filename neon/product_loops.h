// The part of matmul and conv2d that is the same on every target: packing, and the loops around the vector kernels.
// A matmul is a convolution with a 1x1 window (see ops/product.h), so one implementation serves both.
//
//   band   Some consecutive output rows of one image. The input rows under it are packed: copied with their
//          padding, and converted to the type that the multiply-add takes.
//   run    Consecutive packed elements under a window. A window is a few runs at fixed offsets from its first
//          element, so no im2col copy is needed.
//   panel  The packed weights of a few vectors of output channels, which are its columns. See packed_weights.h.
//   strip  The pixels of a band that one call multiplies by a panel. Their sums then go through the output stage.
//   tile   The sums of a few of those pixels, which stay in registers. See product_tile.h.
//
// The loops are: for each band, for each panel, for each strip, for each tile.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/device.h"
#include "core/problem.h"
#include "neon/host.h"
#include "ops/product.h"

namespace opsweep::cpu {

/// The pixels in a strip, for a panel of full width: the least common multiple of the tile heights, 5 and 6.
inline constexpr std::size_t strip_pixels = 30;

/// One strip times one panel. Offsets and lengths are in packed elements.
struct StripProduct {
  const void* band;  ///< The packed input, at the panel's first input channel.
  /// Where each pixel's window starts in the band. It can be read on up to a multiple of strip_pixels.
  std::span<const std::size_t> pixels;
  std::span<const std::size_t> runs;  ///< Where each run starts in a window.
  std::size_t run_length;
  const void* panel;
  void* sums;  ///< Receives [pixel][column], rounded up to whole tiles and vectors.
};

/// A strip's sums, and what the output stage needs. The arrays and `output` start at the panel's first column.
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

/// The vector kernels of one form (see simd/multiply_add.h) on one target, and the layout that they expect.
struct ProductKernels {
  std::size_t lanes;
  std::size_t element_bytes;  ///< Of a packed input.
  std::size_t weight_bytes;   ///< Of a packed weight: 1, 2 or 4.
  std::size_t unit;           ///< How many consecutive terms a lane adds at once.
  bool depthwise;             ///< Each lane reads an input channel of its own.
  std::int32_t packed_zero;   ///< The packed input that stands for real 0. It is 0 unless inputs are packed as bytes.

  /// Converts `count` inputs, adding `change` to each code.
  void (*pack_input)(const void* from, void* to, std::size_t count, std::int32_t change);
  std::vector<void (*)(const StripProduct&)> multiply;  ///< For panels of 1, 2, ... vectors.
  void (*finish)(const StripOutput&);
  /// A faster `finish`, for sums that already hold their biases, where every shift is at least 1.
  void (*finish_biased)(const StripOutput&);
};

/// Weights that `prepare` was given are packed here, and any others on every run.
/// Throws Unsupported if a packed band would not fit in memory.
Kernel make_product(const Problem& problem, const Host& host, ProductKernels kernels);

}  // namespace opsweep::cpu
