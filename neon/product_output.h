// The last step of matmul and conv2d: turns a strip's sums into outputs. Floats are clamped, int32 outputs get their
// bias, and codes go through the output stage. product_loops.h defines the terms.
#if defined(OPSWEEP_NEON_PRODUCT_OUTPUT_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_PRODUCT_OUTPUT_H
#undef OPSWEEP_NEON_PRODUCT_OUTPUT_H
#else
#define OPSWEEP_NEON_PRODUCT_OUTPUT_H
#endif

#include <opsweep/ops/requantize.h>
#include <opsweep/tensor_info.h>

#include <algorithm>
#include <type_traits>

#include "neon/output_stage.h"
#include "neon/product_loops.h"
#include "neon/simd/multiply_add.h"
#include "neon/simd/saturating.h"
#include "neon/simd/simd.h"
#include "neon/storage.h"
#include "ops/product.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

/// Goes down the strip, one vector of columns at a time. `finisher_at(column)` loads those columns' constants once, and
/// returns the function from their sums to their outputs.
template <class Sum, class Out, class FinisherAt>
HWY_INLINE void finish_columns(const StripOutput& strip, FinisherAt finisher_at) {
  const size_t width = strip.width;
  const size_t pitch = strip.task.out_channels();
  for (size_t column = 0; column < strip.columns; column += lanes) {
    const auto finish = finisher_at(column);
    const size_t count = std::min(lanes, strip.columns - column);
    const Sum* sums = static_cast<const Sum*>(strip.sums) + column;
    const Sum* const end = sums + strip.pixels * width;
    Out* out = static_cast<Out*>(strip.output) + column;
    if (count == lanes) {
      for (; sums != end; sums += width, out += pitch) store(finish(load(sums)), out);
    } else {
      for (; sums != end; sums += width, out += pitch) store(finish(load(sums)), out, count);
    }
  }
}

/// Float sums always start from their biases.
template <class Out>
void finish_floats(const StripOutput& strip) {
  const Floats low = splat(strip.task.clamp[0]);
  const Floats high = splat(strip.task.clamp[1]);
  finish_columns<float, Out>(strip, [&](size_t /*column*/) OPSWEEP_INLINE {
    return [&](Floats sums) OPSWEEP_INLINE { return clamp_or_nan(sums, low, high); };
  });
}

inline void finish_int32(const StripOutput& strip) {
  finish_columns<int32_t, int32_t>(strip, [&](size_t column) OPSWEEP_INLINE {
    return [biases = load(strip.biases + column)](Ints sums) OPSWEEP_INLINE { return saturating_add(sums, biases); };
  });
}

/// For biased sums, where `Pixels` pixels, 1 or 2, are one quad.
template <class Code, size_t Pixels, class Rescale>
HWY_INLINE void finish_quads(const StripOutput& strip, const CodeClamp clamp, const Four<Rescale> rescale) {
  const size_t pitch = strip.task.out_channels();
  const auto* sums = static_cast<const int32_t*>(strip.sums);
  auto* out = static_cast<uint8_t*>(strip.output);
  for (const int32_t* const end = sums + strip.pixels * quad / Pixels; sums < end;
       sums += quad, out += Pixels * pitch) {
    const Four<Ints> v = load_quad(sums);
    const Bytes codes = clamp.to_bytes<Code, true>({rescale.a(v.a), rescale.b(v.b), rescale.c(v.c), rescale.d(v.d)});
    if constexpr (Pixels == 1) {
      hn::StoreU(codes, db, out);
    } else {
      const hn::Half<hn::ScalableTag<uint8_t>> half;
      hn::StoreU(hn::LowerHalf(half, codes), half, out);
      if (sums + quad <= end) hn::StoreU(hn::UpperHalf(half, codes), half, out + pitch);
    }
  }
}

/// `Biased` promises what ProductKernels::finish_biased needs.
template <class Code, Rounding Mode, bool Biased>
void finish_codes(const StripOutput& strip) {
  const ops::ProductTask& task = strip.task;
  const CodeClamp clamp(task.output.dtype, task.output.qinfo.offset, task.code_clamp.lowest, task.code_clamp.highest);
  const auto rescale_at = [&](size_t column) OPSWEEP_INLINE {
    return Rescale<Mode, Biased>(load(strip.multipliers + column), load(strip.shifts + column));
  };
  if (Biased && strip.columns == quad) {
    // Each pixel's codes narrow to a single vector, and take one clamp and one store.
    finish_quads<Code, 1>(
        strip, clamp,
        Four<Rescale<Mode, Biased>>{rescale_at(0), rescale_at(lanes), rescale_at(2 * lanes), rescale_at(3 * lanes)});
    return;
  }
  if (Biased && HWY_ARCH_X86 != 0 && strip.columns == quad / 2) {
    finish_quads<Code, 2>(
        strip, clamp, Four<Rescale<Mode, Biased>>{rescale_at(0), rescale_at(lanes), rescale_at(0), rescale_at(lanes)});
    return;
  }
  finish_columns<int32_t, Code>(strip, [&](size_t column) OPSWEEP_INLINE {
    return [&clamp, rescale = rescale_at(column), biases = load(strip.biases + column)](Ints sums)
               OPSWEEP_INLINE { return clamp(rescale(Biased ? sums : saturating_add(sums, biases))); };
  });
}

#if HWY_ARCH_X86

/// x86 has too few registers for a tile's sums and the constants of its rescaling.
inline bool can_finish_tiles(const ops::ProductTask& /*task*/) { return false; }

#else

/// With an offset that is a code, finish_tile can clamp in 16 bits, and add it in 8.
inline bool can_finish_tiles(const ops::ProductTask& task) {
  if (size_of(task.output.dtype) != 1) return false;
  const auto codes = code_range(task.output.dtype);
  return task.output.qinfo.offset >= codes.lowest && task.output.qinfo.offset <= codes.highest;
}

/// Turns the biased sums of a strip's pixels from `first` on into codes, straight from their registers.
template <size_t Height>
HWY_INLINE void finish_tile(Ints (&sums)[Height][4], const StripOutput& strip, size_t first) {
  const ops::ProductTask& task = strip.task;
  const auto rescale_all = [&]<Rounding Mode>() OPSWEEP_INLINE {
    OPSWEEP_UNROLL for (size_t v = 0; v < 4; ++v) {
      const Rescale<Mode, true> rescale(load(strip.multipliers + v * lanes), load(strip.shifts + v * lanes));
      OPSWEEP_UNROLL for (size_t row = 0; row < Height; ++row) sums[row][v] = rescale(sums[row][v]);
    }
  };
  if (task.rounding == Rounding::single_rounding) {
    rescale_all.template operator()<Rounding::single_rounding>();
  } else {
    rescale_all.template operator()<Rounding::double_rounding>();
  }
  const int32_t offset = task.output.qinfo.offset;
  const int16x8_t low = vdupq_n_s16(static_cast<int16_t>(task.code_clamp.lowest - offset));
  const int16x8_t high = vdupq_n_s16(static_cast<int16_t>(task.code_clamp.highest - offset));
  const auto clamped = [&](const Ints* two) OPSWEEP_INLINE {
    return vreinterpretq_u8_s16(vminq_s16(vmaxq_s16(vqmovn_high_s32(vqmovn_s32(two[0].raw), two[1].raw), low), high));
  };
  const size_t rows = strip.pixels - first;
  const size_t pitch = task.out_channels();
  uint8_t* out = static_cast<uint8_t*>(strip.output) + first * pitch;
  OPSWEEP_UNROLL for (size_t row = 0; row < Height; ++row, out += pitch) {
    if (row >= rows) break;
    vst1q_u8(out, vuzp1q_u8(clamped(sums[row]), clamped(sums[row] + 2)) + vdupq_n_u8(static_cast<uint8_t>(offset)));
  }
}

#endif

template <bool Biased>
auto* finish_for(const ops::ProductTask& task) {
  using enum DataType;
  return with_storage<f32, f16, bf16, s32, qasymm8, qasymm8_signed>(task.output.dtype, [&]<class Out>() {
    if constexpr (!std::is_integral_v<Out>) {
      return &finish_floats<Out>;
    } else if constexpr (std::is_same_v<Out, int32_t>) {
      return &finish_int32;
    } else {
      return task.rounding == Rounding::single_rounding ? &finish_codes<Out, Rounding::single_rounding, Biased>
                                                        : &finish_codes<Out, Rounding::double_rounding, Biased>;
    }
  });
}

}  // namespace
}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
