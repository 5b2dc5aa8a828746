// The innermost loops of scaled_product.cpp for the instructions that multiply matrices: AMX and SMMLA.
//
// These are so quick that unpacking would take much of the time. So a stretch of a panel is unpacked to int8 once, into
// the L1 cache, and then meets every tile of a band. Each run's exact sums are scaled as in scaled_tiles.h.
#if defined(OPSWEEP_NEON_SCALED_MATRICES_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_SCALED_MATRICES_H
#undef OPSWEEP_NEON_SCALED_MATRICES_H
#else
#define OPSWEEP_NEON_SCALED_MATRICES_H
#endif

#include <array>
#include <cstring>

#include "neon/prefetcher.h"
#include "neon/quantized_slices.h"
#include "neon/simd/codes.h"
#include "neon/simd/simd.h"
#include "neon/weight_formats.h"
#if HWY_ARCH_X86
#include "neon/simd/amx.h"
#else
#include "neon/simd/arm_matrices.h"
#endif

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

inline constexpr size_t matrix_rows = HWY_ARCH_X86 != 0 ? 16 : 8;
/// The rows, and the columns, of which a vector has codes. On Arm its sums are then [row][column].
inline constexpr size_t matrix_side = HWY_ARCH_X86 != 0 ? 1 : 2;

/// One slice of a tile's rows.
struct alignas(HWY_ARCH_X86 != 0 ? cache_line_bytes : 16) TileSlice {
  std::array<uint8_t, matrix_rows * ops::slice_elements> codes;  ///< [row][32], or on Arm [pair][4][row of it][8].
  using EachRow = std::array<float, matrix_rows * matrix_side>;  ///< On Arm each stands twice.
  EachRow steps;
  std::array<EachRow, 2> sums;

  HWY_INLINE void set_row(size_t row, const QuantizedSlice& from) {
    constexpr size_t piece = matrix_side == 1 ? ops::slice_elements : 8;
    uint8_t* to = &codes[row / matrix_side * matrix_side * ops::slice_elements + row % matrix_side * piece];
    OPSWEEP_UNROLL for (size_t k = 0; k < ops::slice_elements; k += piece)
        std::memcpy(to + k * matrix_side, &from.codes[k / 4], piece);
    for (size_t i = row * matrix_side; i < (row + 1) * matrix_side; ++i) {
      steps[i] = from.step;
      sums[0][i] = from.sums[0];
      sums[1][i] = from.sums[1];
    }
  }
};

/// One slice of a panel, less any fixed offset.
struct alignas(4 * lanes) UnpackedSlice {
  std::array<int32_t, 8 * lanes> codes;  ///< [word][lane], or on Arm [4][column][8].
  struct Run {
    std::array<float, matrix_side * lanes> scales, offsets;  ///< On Arm, each pair of columns stands twice.
  };
  std::array<Run, 2> runs;

  [[nodiscard]] HWY_INLINE Scaling scaling(size_t run, size_t pair = 0) const {
    return {load(&runs[run].scales[pair * lanes]), load(&runs[run].offsets[pair * lanes])};
  }
};

/// `first` and `count` are slices of whole blocks.
template <class Format>
void unpack_slices(const PanelView& panel, size_t first, size_t count, UnpackedSlice* to) {
  const auto centred = [](Ints codes) OPSWEEP_INLINE {
    return hn::BitCast(di, hn::BitCast(db, codes) - hn::Set(db, Format::fixed_offset));
  };
  const auto spread = [](Floats columns, float* own) OPSWEEP_INLINE {
#if HWY_ARCH_X86
    store(columns, own);
#else
    store(halves_of<false>(columns, columns), own);
    store(halves_of<true>(columns, columns), own + lanes);
#endif
  };
  for (size_t slice = first; slice < first + count; ++slice, ++to) {
    const Format format{{panel, slice / Format::block_slices, slice % Format::block_slices}};
    // All is read before any is stored, or the compiler would load each word again.
    Ints codes[8];
    OPSWEEP_UNROLL for (size_t i = 0; i < 8; ++i) codes[i] = centred(format.codes(i));
    OPSWEEP_UNROLL for (size_t i = 0; i < 8; i += 2) {
      store(matrix_side == 1 ? codes[i] : hn::InterleaveLower(di, codes[i], codes[i + 1]), &to->codes[i * lanes]);
      store(matrix_side == 1 ? codes[i + 1] : hn::InterleaveUpper(di, codes[i], codes[i + 1]),
            &to->codes[(i + 1) * lanes]);
    }
    OPSWEEP_UNROLL for (size_t run = 0; run < ops::slice_elements / Format::run_length; ++run) {
      const Scaling scaling = format.scaling(run);
      spread(scaling.scale, to->runs[run].scales.data());
      if (Format::offset_kind != OffsetKind::fixed) spread(scaling.offset, to->runs[run].offsets.data());
    }
  }
}

struct StretchProduct {
  const TileSlice* rows;
  const UnpackedSlice* weights;
  size_t slices;
  float* sums;  ///< [row][lane], which it adds to.
  Prefetcher& next_stretch;
};

#if HWY_ARCH_X86

/// The tile registers work a few runs ahead of the vector unit, which finds their sums in a ring in memory.
template <class Tiles, size_t RunLength, OffsetKind Kind>
class StretchKernel {
 public:
  static void multiply(const StretchProduct& product) {
    const size_t runs = product.slices * per_slice;
    alignas(cache_line_bytes) Ring ring;
    Prefetcher next_stretch = product.next_stretch;
    Floats sums[matrix_rows];
    OPSWEEP_UNROLL for (size_t row = 0; row < matrix_rows; ++row) sums[row] = load(product.sums + row * lanes);
    for (size_t run = 0; run < runs + lag; run += 2) {
      advance<0>(product, run, runs, ring, sums);
      advance<1>(product, run + 1, runs, ring, sums);
      next_stretch.step();
      if (per_slice == 1) next_stretch.step();
    }
    OPSWEEP_UNROLL for (size_t row = 0; row < matrix_rows; ++row) store(sums[row], product.sums + row * lanes);
    product.next_stretch = next_stretch;
  }

 private:
  static constexpr size_t per_slice = ops::slice_elements / RunLength;
  static constexpr size_t lag = 3;
  using Ring = std::array<std::array<int32_t, matrix_rows * lanes>, lag + 1>;

  /// Multiplies run `next`, stores the one before it, and scales an earlier one. `Odd` picks the registers.
  template <size_t Odd>
  static HWY_INLINE void advance(const StretchProduct& product, size_t next, size_t runs, Ring& ring, Floats* sums) {
    constexpr size_t in_slice = Odd % per_slice;
    if (next < runs) {
      Tiles::template zero<Odd>();
      Tiles::template load<4 + Odd>(&product.rows[next / per_slice].codes[in_slice * RunLength], ops::slice_elements);
      Tiles::template load<6 + Odd>(&product.weights[next / per_slice].codes[in_slice * 4 * lanes], 4 * lanes);
      Tiles::template add_product<int8_t, Odd, 4 + Odd, 6 + Odd>();
    }
    // A run before the first wraps to a huge one.
    if (next - 1 < runs) Tiles::template store<1 - Odd>(&ring[(next - 1) % ring.size()], 4 * lanes);
    if (const size_t run = next - lag; run < runs) {
      const TileSlice& x = product.rows[run / per_slice];
      const Scaling scaling = product.weights[run / per_slice].scaling(run % per_slice);
      OPSWEEP_UNROLL for (size_t row = 0; row < matrix_rows; ++row) {
        const Floats dots = to_float(load(&ring[run % ring.size()][row * lanes]));
        sums[row] = hn::MulAdd(scaled_dot<Kind>(dots, scaling, splat(x.sums[run % per_slice][row])),
                               splat(x.steps[row]), sums[row]);
      }
    }
  }
};

#else

template <size_t RunLength, OffsetKind Kind>
class StretchKernel {
 public:
  static void multiply(const StretchProduct& product) {
    const Original<Ints> start(splat(magic_bits));
    Floats sums[pairs][2];
    OPSWEEP_UNROLL for (size_t pair = 0; pair < pairs; ++pair) {
      const float* rows = product.sums + 2 * pair * lanes;
      sums[pair][0] = halves_of<false>(load(rows), load(rows + lanes));
      sums[pair][1] = halves_of<true>(load(rows), load(rows + lanes));
    }
    for (size_t slice = 0; slice < product.slices; ++slice) {
      OPSWEEP_UNROLL for (size_t run = 0; run < ops::slice_elements / RunLength; ++run)
          add_run(sums, product.rows[slice], product.weights[slice], run, start);
    }
    OPSWEEP_UNROLL for (size_t pair = 0; pair < pairs; ++pair) {
      store(halves_of<false>(sums[pair][0], sums[pair][1]), product.sums + 2 * pair * lanes);
      store(halves_of<true>(sums[pair][0], sums[pair][1]), product.sums + (2 * pair + 1) * lanes);
    }
  }

 private:
  static constexpr size_t pairs = matrix_rows / 2;

  static HWY_INLINE void add_run(Floats (&sums)[pairs][2], const TileSlice& x, const UnpackedSlice& w, size_t run,
                                 const Original<Ints>& start) {
    OPSWEEP_UNROLL for (size_t pair = 0; pair < pairs; ++pair) {
      OPSWEEP_UNROLL for (size_t columns = 0; columns < 2; ++columns) {
        Ints dots = start.copy();
        OPSWEEP_UNROLL for (size_t k = run * RunLength; k < (run + 1) * RunLength; k += 8) dots =
            ByteMatrixForm::accumulate(dots, hn::LoadU(db, &x.codes[2 * (pair * ops::slice_elements + k)]),
                                       hn::BitCast(db, load(&w.codes[k + columns * lanes])));
        const Floats in_steps = scaled_dot<Kind>(hn::BitCast(df, dots) - splat(magic), w.scaling(run, columns),
                                                 load(&x.sums[run][pair * lanes]));
        sums[pair][columns] = hn::MulAdd(in_steps, load(&x.steps[pair * lanes]), sums[pair][columns]);
      }
    }
  }
};

#endif

}  // namespace
}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
