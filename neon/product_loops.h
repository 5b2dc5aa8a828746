// The part of matmul and conv2d that is the same on every target: packing, and the loops around the vector kernels.
// A matmul is a convolution with a 1x1 window (see ops/product.h), so one implementation serves both.
//
//   band   Some consecutive output rows of one image. The input rows under it are packed: copied with their
//          padding, and converted to the type that the multiply-add takes.
//   run    Consecutive packed elements under a window. A window is a few runs at fixed offsets from its first
//          element, so no im2col copy is needed.
//   panel  The packed weights of a few vectors of output channels, which are its columns. See packed_weights.h.
//   slice  A range of the terms of each sum. A deep float product has several, since its panels overflow the cache.
//   strip  The pixels of a band that one call multiplies by a panel. Their sums then go through the output stage.
//   tile   The sums of a few of those pixels, which stay in registers. See product_tile.h.
//
// The loops are: for each band, for each slice, for each panel, for each strip, for each tile.
//
// Two kinds of form need a packed band rearranged once more. A depthwise one that adds several taps at once has them
// interleaved. One that multiplies matrices does need each window as a row: see product_matrices.h.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/device.h"
#include "core/problem.h"
#include "neon/host.h"
#include "neon/prefetcher.h"
#include "ops/product.h"

namespace opsweep::cpu {

/// The pixels in a strip, for a panel of full width: the least common multiple of the tile heights, 5, 6 and 10.
inline constexpr std::size_t strip_pixels = 30;

/// A strip's sums, and what the output stage needs. The arrays and `output` start at the panel's first column.
struct StripOutput {
  const ops::ProductTask& task;
  const void* sums;
  std::size_t pixels;
  std::size_t columns;
  std::size_t width;  ///< Of a row of sums.
  const std::int32_t* biases;
  const std::int32_t* multipliers;
  const std::int32_t* shifts;
  void* output;
};

using FinishStrip = void (*)(const StripOutput&);

/// One strip times one panel. Offsets and lengths are in packed elements.
struct StripProduct {
  const void* band;                     ///< The packed input, at the panel's first input channel.
  std::span<const std::size_t> pixels;  ///< Where each pixel's window starts in the band.
  std::span<const std::size_t> runs;    ///< Where each run starts in a window.
  std::size_t run_length;
  const void* panel;
  std::size_t panel_bytes;     ///< The distance to the next panel, or 0.
  void* sums;                  ///< Receives [pixel][column], in whole vectors.
  std::size_t pitch;           ///< From one pixel's sums to the next's.
  std::array<float, 2> clamp;  ///< Of float sums, so that they can go straight to the output.
  const StripOutput* codes;    ///< If not null, each tile goes through the output stage itself, and no sum is stored.
  std::size_t columns;         ///< Of float sums, no more are stored.
  std::size_t terms_done;      ///< By earlier slices, whose float sums are in `sums`. `band` starts after them.
};

/// The windows of a band, to be laid out as the rows of a matrix. Offsets and lengths are in bytes.
struct WindowRows {
  const std::byte* band;
  std::span<const std::size_t> pixels;  ///< In elements, as in StripProduct. So are the runs.
  std::span<const std::size_t> runs;
  std::size_t run_bytes;
  std::size_t steps;  ///< Along a row.
  bool is_unsigned;
  std::byte* rows;
};

/// A strip of such rows times one panel.
struct MatrixProduct {
  const std::byte* rows;
  std::size_t row_count;
  std::size_t steps;
  const std::byte* panel;
  std::size_t width;  ///< Of the panel, and of a row of sums.
  void* sums;
  Prefetcher& next_panel;
};

struct MatrixKernels {
  std::size_t tile_rows = 0;  ///< 0 if the form multiplies no matrices.
  std::size_t step_bytes = 0;
  std::size_t strip_rows = 0;
  void (*lay_out)(const WindowRows&) = nullptr;
  void (*multiply)(const MatrixProduct&) = nullptr;
  /// A thread calls these before and after its part.
  void (*begin)() = [] {};
  void (*end)() = [] {};
};

/// The vector kernels of one form (see simd/multiply_add.h) on one target, and the layout that they expect.
struct ProductKernels {
  std::size_t lanes;  ///< A panel's columns are rounded up to this.
  std::size_t panel_columns;
  std::size_t element_bytes;  ///< Of a packed input.
  std::size_t weight_bytes;   ///< Of a packed weight: 1, 2 or 4.
  std::size_t unit;           ///< How many consecutive terms a lane adds at once.
  bool depthwise;             ///< Each lane reads an input channel of its own.
  std::int32_t packed_zero;   ///< The packed input that stands for real 0. It is 0 unless inputs are packed as bytes.

  /// If not 0, each sum comes out too large by the second half of every so many weights. See BytePairsForm.
  std::size_t complement_period = 0;
  bool finishes_tiles = false;  ///< It takes StripProduct::codes, for full panels of biased sums and 8-bit outputs.
  bool by_columns = false;      ///< The weights of a square window are packed column after column.
  bool packing_copies = false;  ///< A packed input is the same as a stored one.
  std::size_t load_bytes;       ///< What one load takes of a run. The last may go past its end.

  /// Converts `count` inputs, adding `change` to each code.
  void (*pack_input)(const void* from, void* to, std::size_t count, std::int32_t change);
  std::vector<void (*)(const StripProduct&)> multiply;  ///< For panels of 1, 2, ... vectors.
  MatrixKernels matrices{};                             ///< In place of `multiply`.
  /// For a depthwise form whose unit is over 1: to[i][tap] = from[i + tap * tap_step].
  void (*interleave_taps)(const void* from, void* to, std::size_t count, std::size_t tap_step) = nullptr;
  FinishStrip finish;
  /// A faster `finish`, for sums that already hold their biases, where every shift is at least 1.
  FinishStrip finish_biased;

  [[nodiscard]] bool has_matrices() const { return matrices.tile_rows > 0; }
};

/// Weights that `prepare` was given are packed here, and any others on every run.
/// Throws Unsupported if a packed band would not fit in memory.
Kernel make_product(const Problem& problem, const Host& host, ProductKernels kernels);

}  // namespace opsweep::cpu
