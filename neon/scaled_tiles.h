// The innermost loops of scaled_product.cpp: a few rows of activations by one panel of weights, over the whole depth.
// Each weight is unpacked once, in a register, and serves every row.
#if defined(OPSWEEP_NEON_SCALED_TILES_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_SCALED_TILES_H
#undef OPSWEEP_NEON_SCALED_TILES_H
#else
#define OPSWEEP_NEON_SCALED_TILES_H
#endif

#include <array>

#include "neon/simd/code_dot.h"
#include "neon/simd/simd.h"
#include "neon/weight_formats.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

/// One row's slice of activations as int8. The real value of a code is `step` times it.
struct QuantizedSlice {
  std::array<int32_t, ops::slice_elements / 4> codes;
  std::array<float, 2> half_sums;  ///< Of the codes of each 16.
  float sum;
  float step;
};

struct TileProduct {
  PanelView panel;
  size_t slices;
  const void* rows;  ///< [row][slice]: 32 floats, or a QuantizedSlice.
  float* sums;       ///< Receives [row][lane].
};

using MultiplyTile = void (*)(const TileProduct&);

template <class Format, size_t Height>
void multiply_floats(const TileProduct& tile) {
  // One row has an accumulator for each byte of a word, to hide the latency of an addition.
  constexpr size_t chains = Height == 1 ? 4 : 1;
  Floats sums[Height * chains];
  for (Floats& sum : sums) sum = hn::Zero(df);
  const size_t row_length = tile.slices * ops::slice_elements;
  const auto* x = static_cast<const float*>(tile.rows);
  for (size_t slice = 0; slice < tile.slices; ++slice) {
    const Format format{{tile.panel, slice}};
    format.prefetch();
    Scaling scaling = format.scaling(0);
#pragma GCC unroll 1
    for (size_t i = 0; i < 8; ++i, x += 4) {
      if (4 * i == Format::run_length) scaling = format.scaling(1);
      const Ints codes = format.codes(i);
      OPSWEEP_UNROLL for (size_t byte = 0; byte < 4; ++byte) {
        const Floats w = weight_of<Format>(codes, byte, scaling);
        OPSWEEP_UNROLL for (size_t row = 0; row < Height; ++row) {
          Floats& sum = sums[row * chains + byte % chains];
          sum = hn::MulAdd(w, splat(x[row * row_length + byte]), sum);
        }
      }
    }
  }
  if constexpr (chains == 4) sums[0] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  OPSWEEP_UNROLL for (size_t row = 0; row < Height; ++row) store(sums[row], tile.sums + row * lanes);
}

/// Each run's codes meet in an exact integer sum, which then takes the offset and both scales once.
template <class Format, size_t Height, bool Native>
void multiply_codes(const TileProduct& tile) {
  using Dot = CodeDot<Format::full_bytes, Native>;
  constexpr size_t words = Format::run_length / 4;
  Floats sums[Height];
  for (Floats& sum : sums) sum = hn::Zero(df);
  for (size_t slice = 0; slice < tile.slices; ++slice) {
    const Format format{{tile.panel, slice}};
    format.prefetch();
    const QuantizedSlice* x = static_cast<const QuantizedSlice*>(tile.rows) + slice;
    OPSWEEP_UNROLL for (size_t run = 0; run < 8 / words; ++run) {
      Ints dots[Height];
      for (Ints& dot : dots) dot = hn::Zero(di);
      OPSWEEP_UNROLL for (size_t i = run * words; i < (run + 1) * words; ++i) {
        const Ints codes = Dot::prepare(format.codes(i));
        OPSWEEP_UNROLL for (size_t row = 0; row < Height; ++row) dots[row] =
            Dot::accumulate(dots[row], codes, splat(x[row * tile.slices].codes[i]));
      }
      const Scaling scaling = format.scaling(run);
      const Floats offset = Format::full_bytes ? scaling.offset + splat(Dot::bias) : scaling.offset;
      OPSWEEP_UNROLL for (size_t row = 0; row < Height; ++row) {
        const QuantizedSlice& own = x[row * tile.slices];
        const Floats code_sum = splat(words == 8 ? own.sum : own.half_sums[run]);
        const Floats dot = to_float(dots[row]);
        const Floats in_steps = Format::has_minimum ? hn::NegMulAdd(offset, code_sum, dot * scaling.scale)
                                                    : hn::NegMulAdd(offset, code_sum, dot) * scaling.scale;
        sums[row] = hn::MulAdd(in_steps, splat(own.step), sums[row]);
      }
    }
  }
  OPSWEEP_UNROLL for (size_t row = 0; row < Height; ++row) store(sums[row], tile.sums + row * lanes);
}

}  // namespace
}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
