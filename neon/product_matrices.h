// The innermost loops of matmul and conv2d for the instructions that multiply matrices. product_loops.h defines the
// terms.
//
// Each window is copied out as a row, and the depth is cut into steps, as many bytes as one instruction takes of a row.
// The rows are [tile][step][row of the tile][byte], so the loop reads both factors straight through.
#if defined(OPSWEEP_NEON_PRODUCT_MATRICES_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_PRODUCT_MATRICES_H
#undef OPSWEEP_NEON_PRODUCT_MATRICES_H
#else
#define OPSWEEP_NEON_PRODUCT_MATRICES_H
#endif

#include <algorithm>
#include <type_traits>

#include "neon/product_loops.h"
#include "neon/simd/simd.h"
#if HWY_ARCH_X86
#include "neon/simd/amx.h"
#else
#include "neon/simd/arm_matrices.h"
#endif

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

/// MatrixKernels::lay_out. Codes become signed. What it leaves past the depth is finite, and meets weights of 0.
template <size_t TileRows, size_t StepBytes, size_t ElementBytes, bool Complements = false>
void lay_out_rows(const WindowRows& given) {
  const WindowRows windows = given;  // A copy, which the stores of bytes cannot change.
  const hn::CappedTag<uint8_t, StepBytes> d;
  constexpr size_t width = hn::MaxLanes(d);
  auto flipped = hn::Set(d, windows.is_unsigned ? 0x80 : 0);
  if constexpr (Complements) flipped ^= hn::VecFromMask(d, hn::Not(hn::FirstN(d, StepBytes / 2)));
  for (size_t first_row = 0; first_row < windows.pixels.size(); first_row += TileRows) {
    const uint8_t* starts[TileRows];
    for (size_t row = 0; row < TileRows; ++row) {
      const size_t pixel = windows.pixels[std::min(first_row + row, windows.pixels.size() - 1)];
      starts[row] = reinterpret_cast<const uint8_t*>(windows.band) + pixel * ElementBytes;
    }
    uint8_t* const tile = reinterpret_cast<uint8_t*>(windows.rows) + first_row * windows.steps * StepBytes;
    size_t at = 0;
    for (const size_t run : windows.runs) {
      // A piece is what a run has of one vector. It goes down the whole tile.
      for (size_t done = 0, count = 0; done < windows.run_bytes; done += count, at += count) {
        const size_t lane = at % width;
        count = std::min(width - lane, windows.run_bytes - done);
        const size_t from = run * ElementBytes + done - lane;
        uint8_t* to = tile + at / StepBytes * TileRows * StepBytes + at % StepBytes - lane;
        if (count == width) {
          OPSWEEP_UNROLL for (size_t row = 0; row < TileRows; ++row)
              hn::StoreU(hn::LoadU(d, starts[row] + from) ^ flipped, d, to + row * StepBytes);
          continue;
        }
        for (size_t row = 0; row < TileRows; ++row, to += StepBytes) {
          const auto piece = load_first(d, starts[row] + from, lane + count) ^ flipped;
          hn::StoreU(hn::IfThenElse(hn::FirstN(d, lane), hn::LoadU(d, to), piece), d, to);
        }
      }
    }
  }
}

#if HWY_ARCH_X86

inline constexpr size_t amx_step_bytes = 64;

/// `Down` by `Across` tiles of sums, each 1 or 2, from a row and a column of the strip on.
template <class Tiles, class Factor, size_t Down, size_t Across>
HWY_INLINE void multiply_tiles(const MatrixProduct& product, size_t row, size_t column) {
  constexpr size_t vector_bytes = 4 * lanes;
  const size_t row_bytes = product.steps * amx_step_bytes;
  const std::byte* left = product.rows + row * row_bytes;
  const std::byte* right = product.panel + 4 * product.width + column * row_bytes;
  const auto for_each_sum = [](auto visit) OPSWEEP_INLINE {
    visit.template operator()<0>();
    if constexpr (Across == 2) visit.template operator()<1>();
    if constexpr (Down == 2) visit.template operator()<2>();
    if constexpr (Down == 2 && Across == 2) visit.template operator()<3>();
  };
  // A stride of 0 starts every row from the same sums.
  for_each_sum([&]<size_t Sum>() { Tiles::template load<Sum>(product.panel + 4 * (column + Sum % 2 * lanes), 0); });
  Prefetcher next_panel = product.next_panel;
  for (size_t step = 0; step < product.steps; ++step) {
    for_each_sum([&]<size_t Sum>() {
      if (Sum % 2 == 0) Tiles::template load<4 + Sum / 2, true>(left + Sum / 2 * amx_rows * row_bytes, amx_step_bytes);
      if (Sum < 2) Tiles::template load<6 + Sum % 2>(right + Sum % 2 * lanes * row_bytes, vector_bytes);
      Tiles::template add_product<Factor, Sum, 4 + Sum / 2, 6 + Sum % 2>();
    });
    left += amx_rows * amx_step_bytes;
    right += lanes * amx_step_bytes;
    next_panel.step();
  }
  product.next_panel = next_panel;
  for_each_sum([&]<size_t Sum>() {
    const size_t first = (row + Sum / 2 * amx_rows) * product.width + column + Sum % 2 * lanes;
    Tiles::template store<Sum>(static_cast<int32_t*>(product.sums) + first, 4 * product.width);
  });
}

template <class Tiles, class Factor>
void multiply_with_amx(const MatrixProduct& product) {
  for (size_t column = 0; column < product.width; column += 2 * lanes) {
    const bool wide = column + lanes < product.width;
    for (size_t row = 0; row < product.row_count; row += 2 * amx_rows) {
      const bool tall = row + amx_rows < product.row_count;
      if (tall && wide) multiply_tiles<Tiles, Factor, 2, 2>(product, row, column);
      if (tall && !wide) multiply_tiles<Tiles, Factor, 2, 1>(product, row, column);
      if (!tall && wide) multiply_tiles<Tiles, Factor, 1, 2>(product, row, column);
      if (!tall && !wide) multiply_tiles<Tiles, Factor, 1, 1>(product, row, column);
    }
  }
}

template <template <size_t> class Registers, class Factor>
struct AmxForm {
  using Element = Factor;
  static constexpr size_t unit = 4 / sizeof(Factor);
  static constexpr size_t columns = lanes;

  static MatrixKernels matrices() {
    using Tiles = Registers<amx_step_bytes>;
    // The rows stream past half a panel, which the L1 cache keeps.
    return {.tile_rows = amx_rows,
            .step_bytes = amx_step_bytes,
            .strip_rows = 128,
            .lay_out = lay_out_rows<amx_rows, amx_step_bytes, sizeof(Factor)>,
            .multiply = multiply_with_amx<Tiles, Factor>,
            .begin = Tiles::configure,
            .end = Tiles::release};
  }
};

#else

/// A tile is four vectors of rows by four of columns, for one of the forms of simd/arm_matrices.h.
template <class Form>
struct ArmMatrixForm {
  using Element = typename Form::Element;
  static constexpr size_t step_bytes = 16 / Form::side;
  static constexpr size_t unit = step_bytes / sizeof(Element);
  static constexpr size_t columns = 4 * Form::side;
  static constexpr bool complements = std::is_same_v<Form, BytePairsForm>;
  static constexpr size_t complement_period = complements ? unit : 0;

  static MatrixKernels matrices() {
    return {.tile_rows = columns,
            .step_bytes = step_bytes,
            .strip_rows = 32,
            .lay_out = lay_out_rows<columns, step_bytes, sizeof(Element), complements>,
            .multiply = multiply};
  }

 private:
  using Lane = typename Form::Lane;
  using Sums = VectorOf<Lane>;

  static void multiply(const MatrixProduct& product) {
    const size_t row_bytes = product.steps * step_bytes;
    const auto* initial = reinterpret_cast<const Lane*>(product.panel);
    const auto* weights = reinterpret_cast<const uint8_t*>(initial + product.width);
    for (size_t row = 0; row < product.row_count; row += columns) {
      for (size_t column = 0; column < product.width; column += columns) {
        Sums sums[4][4];
        start(sums, initial + column);
        accumulate(sums, reinterpret_cast<const uint8_t*>(product.rows) + row * row_bytes, weights + column * row_bytes,
                   product.steps);
        store_rows(sums, static_cast<Lane*>(product.sums) + row * product.width + column, product.width);
      }
    }
  }

  static HWY_INLINE void start(Sums (&sums)[4][4], const Lane* initial) {
    OPSWEEP_UNROLL for (size_t c = 0; c < 4; ++c) {
      if constexpr (Form::side == 1) {
        // As load_anew, for the first lane. The others become 0.
        OPSWEEP_UNROLL for (size_t r = 0; r < 4; ++r) {
          asm volatile("ldr %s0, %1" : "=w"(sums[r][c].raw) : "m"(initial[c]));
        }
      } else {
        const Sums four = load(initial + c / 2 * 4);
        const Sums own = c % 2 == 0 ? halves_of<false>(four, four) : halves_of<true>(four, four);
        OPSWEEP_UNROLL for (size_t r = 0; r < 4; ++r) sums[r][c] = own;
      }
    }
  }

  static HWY_INLINE void accumulate(Sums (&sums)[4][4], const uint8_t* x, const uint8_t* w, size_t steps) {
    const uint8_t* const end = x + 64 * steps;
    do {
      OPSWEEP_UNROLL for (size_t r = 0; r < 4; ++r) {
        OPSWEEP_UNROLL for (size_t c = 0; c < 4; ++c) sums[r][c] =
            Form::accumulate(sums[r][c], hn::LoadU(db, x + 16 * r), hn::LoadU(db, w + 16 * c));
      }
      x += 64;
      w += 64;
    } while (x != end);
  }

  static HWY_INLINE void store_rows(const Sums (&sums)[4][4], Lane* to, size_t width) {
    OPSWEEP_UNROLL for (size_t r = 0; r < 4; ++r, to += Form::side * width) {
      const Sums* own = sums[r];
      if constexpr (Form::side == 1) {
        store(Ints(vpaddq_s32(vpaddq_s32(own[0].raw, own[1].raw), vpaddq_s32(own[2].raw, own[3].raw))), to);
      } else {
        OPSWEEP_UNROLL for (size_t c = 0; c < 4; c += 2) {
          store(halves_of<false>(own[c], own[c + 1]), to + 2 * c);
          store(halves_of<true>(own[c], own[c + 1]), to + width + 2 * c);
        }
      }
    }
  }
};

#endif

}  // namespace
}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
