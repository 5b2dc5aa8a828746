// The innermost loop of a depthwise convolution on an Arm core without dot products. It multiplies bytes, 16 channels
// at once, and the products of two taps meet in 16 bits before they are widened. BytePairsForm says why the second tap
// is complemented. product_loops.h defines the terms.
#if defined(OPSWEEP_NEON_PRODUCT_TAP_PAIRS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_PRODUCT_TAP_PAIRS_H
#undef OPSWEEP_NEON_PRODUCT_TAP_PAIRS_H
#else
#define OPSWEEP_NEON_PRODUCT_TAP_PAIRS_H
#endif

#include <algorithm>

#include "neon/product_loops.h"
#include "neon/product_output.h"
#include "neon/simd/multiply_add.h"
#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

#if !HWY_ARCH_X86

struct TapPairsForm {
  using Element = int8_t;
  static constexpr size_t unit = 1;
  static constexpr size_t complement_period = 2;

  static void multiply_strip(const StripProduct& strip) {
    const auto* initial_sums = static_cast<const int32_t*>(strip.panel);
    const auto* weights = reinterpret_cast<const int8_t*>(initial_sums + quad);
    for (size_t first = 0; first < strip.pixels.size(); first += tile_height) {
      Ints sums[tile_height][4];
      const int8_t* windows[tile_height];
      OPSWEEP_UNROLL for (size_t row = 0; row < tile_height; ++row) {
        windows[row] =
            static_cast<const int8_t*>(strip.band) + strip.pixels[std::min(first + row, strip.pixels.size() - 1)];
        OPSWEEP_UNROLL for (size_t v = 0; v < 4; ++v) sums[row][v] = load_anew(initial_sums + v * lanes);
      }
      size_t tap = 0;
      for (; tap + 1 < strip.runs.size(); tap += 2) add_taps<2>(sums, windows, &strip.runs[tap], weights + tap * quad);
      if (tap < strip.runs.size()) add_taps<1>(sums, windows, &strip.runs[tap], weights + tap * quad);
      if (strip.codes != nullptr) {
        finish_tile(sums, *strip.codes, first);
        continue;
      }
      int32_t* out = static_cast<int32_t*>(strip.sums) + first * quad;
      OPSWEEP_UNROLL for (size_t row = 0; row < tile_height; ++row) {
        OPSWEEP_UNROLL for (size_t v = 0; v < 4; ++v) store(sums[row][v], out + row * quad + v * lanes);
      }
    }
  }

 private:
  template <size_t Taps>
  static HWY_INLINE void add_taps(Ints (&sums)[tile_height][4], const int8_t* const* windows, const size_t* runs,
                                  const int8_t* weights) {
    const int8x16_t w = vld1q_s8(weights);
    const int8x16_t next_w = vld1q_s8(weights + (Taps - 1) * quad);
    OPSWEEP_UNROLL for (size_t row = 0; row < tile_height; ++row) {
      const int8x16_t x = vld1q_s8(windows[row] + runs[0]);
      int16x8_t products[2]{vmull_s8(vget_low_s8(x), vget_low_s8(w)), vmull_high_s8(x, w)};
      if constexpr (Taps == 2) {
        const int8x16_t complement = vmvnq_s8(vld1q_s8(windows[row] + runs[1]));
        products[0] = vmlsl_s8(products[0], vget_low_s8(complement), vget_low_s8(next_w));
        products[1] = vmlsl_high_s8(products[1], complement, next_w);
      }
      OPSWEEP_UNROLL for (size_t half = 0; half < 2; ++half) {
        Ints* own = &sums[row][2 * half];
        own[0] = Ints(vaddw_s16(own[0].raw, vget_low_s16(products[half])));
        own[1] = Ints(vaddw_high_s16(own[1].raw, products[half]));
      }
    }
  }
};

#endif

}  // namespace
}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
