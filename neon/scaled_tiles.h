// The innermost loops of scaled_product.cpp: a few rows of activations by one panel of weights, over the whole depth.
// Each weight is unpacked once, in a register, and serves every row.
#if defined(OPSWEEP_NEON_SCALED_TILES_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_SCALED_TILES_H
#undef OPSWEEP_NEON_SCALED_TILES_H
#else
#define OPSWEEP_NEON_SCALED_TILES_H
#endif

#include "neon/quantized_slices.h"
#include "neon/simd/code_dot.h"
#include "neon/simd/codes.h"
#include "neon/simd/simd.h"
#include "neon/weight_formats.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

struct TileProduct {
  PanelView panel;
  size_t slices;
  const void* rows;  ///< [row][slice]: 32 floats, or a QuantizedSlice.
  float* sums;       ///< Receives [row][lane].
  /// The weights are in no cache. One row then also prefetches into L2, which has room for more misses than L1.
  bool from_memory = false;
};

using MultiplyTile = void (*)(const TileProduct&);

template <class Format, size_t Height>
void multiply_floats(const TileProduct& tile) {
  // One row has an accumulator for each byte of a word, to hide the latency of an addition.
  constexpr size_t chains = Height == 1 ? 4 : 1;
  Floats sums[Height * chains];
  OPSWEEP_UNROLL for (Floats& sum : sums) sum = hn::Zero(df);
  const size_t row_length = tile.slices * ops::slice_elements;
  const auto* x = static_cast<const float*>(tile.rows);
  for (size_t slice = 0; slice < tile.slices; ++slice) {
    const Format format{{tile.panel, slice / Format::block_slices, slice % Format::block_slices}};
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

/// Each run's codes meet in an exact integer sum, which then takes the offset and both scales once. The sum starts from
/// `magic_bits`, so that it can be read as a float with no conversion.
template <class Format, size_t Height, bool Native>
HWY_INLINE void add_slice(Floats* sums, const Format& format, const QuantizedSlice* x, size_t slices,
                          const Original<Ints>& plain_start) {
  using Dot = CodeDot<Format::largest, Native>;
  constexpr size_t words = Format::run_length / 4;
  format.prefetch();
  OPSWEEP_UNROLL for (size_t run = 0; run < 8 / words; ++run) {
    Ints dots[Height];
    OPSWEEP_UNROLL for (size_t row = 0; row < Height; ++row) dots[row] =
        Format::fixed_offset + Dot::bias != 0 ? splat(x[row * slices].starts[run]) : plain_start.copy();
    OPSWEEP_UNROLL for (size_t first = run * words; first < (run + 1) * words; first += 4) {
      Ints codes[4];
      OPSWEEP_UNROLL for (size_t i = 0; i < 4; ++i) codes[i] = Dot::prepare(format.codes(first + i));
      OPSWEEP_UNROLL for (size_t row = 0; row < Height; ++row) dots[row] =
          Dot::accumulate(dots[row], codes, &x[row * slices].codes[first]);
    }
    const Scaling scaling = format.scaling(run);
    const Original<Floats> less_magic(scaling.scale * splat(-magic));
    OPSWEEP_UNROLL for (size_t row = 0; row < Height; ++row) {
      const QuantizedSlice& own = x[row * slices];
      const Floats raised = hn::BitCast(df, dots[row]);
      Floats in_steps;
      if constexpr (Format::short_scale && Height > 1 && has_fused_multiply_add) {
        in_steps = hn::MulAdd(raised, scaling.scale, less_magic.copy());
        if (Format::offset_kind == OffsetKind::minimum)
          in_steps = hn::NegMulAdd(scaling.offset, splat(own.sums[run]), in_steps);
      } else {
        in_steps = scaled_dot<Format::offset_kind>(raised - splat(magic), scaling, splat(own.sums[run]));
      }
      sums[row] = hn::MulAdd(in_steps, splat(own.step), sums[row]);
    }
  }
}

template <class Format, size_t Height, bool Native>
void multiply_codes(const TileProduct& tile) {
  Floats sums[Height];
  OPSWEEP_UNROLL for (Floats& sum : sums) sum = hn::Zero(df);
  const auto* x = static_cast<const QuantizedSlice*>(tile.rows);
  const Original<Ints> plain_start(splat(magic_bits));
  for (size_t block = 0; block < tile.slices / Format::block_slices; ++block) {
    const auto add = [&](size_t slice) OPSWEEP_INLINE {
      const Format format{{tile.panel, block, slice}};
      if (Height == 1 && tile.from_memory) format.template prefetch<2>();
      add_slice<Format, Height, Native>(sums, format, x++, tile.slices, plain_start);
    };
    // For one row most of the work is unpacking, which is far quicker where a slice's place is a constant.
    if constexpr (Height == 1) {
      OPSWEEP_UNROLL for (size_t slice = 0; slice < Format::block_slices; ++slice) add(slice);
    } else {
#pragma GCC unroll 1
      for (size_t slice = 0; slice < Format::block_slices; ++slice) add(slice);
    }
  }
  OPSWEEP_UNROLL for (size_t row = 0; row < Height; ++row) store(sums[row], tile.sums + row * lanes);
}

}  // namespace
}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
