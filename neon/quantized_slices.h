// Activations as int8, for a caller that allows operands=int8. A slice is 32 of a row.
#if defined(OPSWEEP_NEON_QUANTIZED_SLICES_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_QUANTIZED_SLICES_H
#undef OPSWEEP_NEON_QUANTIZED_SLICES_H
#else
#define OPSWEEP_NEON_QUANTIZED_SLICES_H
#endif

#include <array>

#include "neon/simd/codes.h"
#include "neon/simd/simd.h"
#include "ops/weight_blocks.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

/// The real value of a code is `step` times it. The arrays have an entry for each run of weights that share a scale.
struct QuantizedSlice {
  std::array<int32_t, ops::slice_elements / 4> codes;
  std::array<int32_t, 2> starts;  ///< `magic_bits`, and what the weights' fixed offset adds to the dot product.
  std::array<float, 2> sums;      ///< Of the codes.
  float step;
};

/// Stores a slice's codes, round(x * to_steps), which must fit in int8. Returns the sum of each run of them.
template <size_t Runs>
HWY_INLINE std::array<int32_t, 2> store_codes(const float* x, Floats to_steps, int8_t* to) {
  std::array<int32_t, 2> sums{};
#if HWY_ARCH_X86
  constexpr size_t vectors = ops::slice_elements / lanes;
  Ints codes[vectors];
  OPSWEEP_UNROLL for (size_t v = 0; v < vectors; ++v) codes[v] = round_to_int(load(x + v * lanes) * to_steps);
  OPSWEEP_UNROLL for (size_t v = 0; v < vectors; v += vectors >= 4 ? 4 : 1) {
    if constexpr (vectors >= 4) {
      store_quad<int8_t>({codes[v], codes[v + 1], codes[v + 2], codes[v + 3]}, to + v * lanes);
    } else {
      store(codes[v], to + v * lanes);
    }
  }
  OPSWEEP_UNROLL for (size_t run = 0, v = 0; run != Runs; ++run) {
    Ints sum = codes[v++];
    OPSWEEP_UNROLL for (; v * Runs < (run + 1) * vectors; ++v) sum += codes[v];
    sums[run] = sum_of_lanes(sum);
  }
#else
  // Conversions and saturating instructions run on only half of NEON's pipes. The low byte of `magic` + n is n.
  const Original<Floats> start(splat(magic));
  const auto rounded = [&](size_t i) OPSWEEP_INLINE {
    return vreinterpretq_s16_f32(hn::MulAdd(load(x + i), to_steps, start.copy()).raw);
  };
  const auto eight = [&](size_t i)
                         OPSWEEP_INLINE { return vreinterpretq_s8_s16(vuzp1q_s16(rounded(i), rounded(i + 4))); };
  const int8x16_t low = vuzp1q_s8(eight(0), eight(8));
  const int8x16_t high = vuzp1q_s8(eight(16), eight(24));
  vst1q_s8(to, low);
  vst1q_s8(to + 16, high);
  if (Runs == 1) sums[0] = vaddlvq_s16(vpadalq_s8(vpaddlq_s8(low), high));
  if (Runs == 2) sums = {vaddlvq_s8(low), vaddlvq_s8(high)};
#endif
  return sums;
}

HWY_INLINE Floats largest_in_slice(const float* x) {
  Floats sizes[ops::slice_elements / lanes];
  OPSWEEP_UNROLL for (size_t v = 0; v < std::size(sizes); ++v) sizes[v] = hn::Abs(load(x + v * lanes));
  OPSWEEP_UNROLL for (size_t half = std::size(sizes) / 2; half > 0; half /= 2) {
    OPSWEEP_UNROLL for (size_t v = 0; v < half; ++v) sizes[v] = hn::Max(sizes[v], sizes[v + half]);
  }
  return sizes[0];
}

/// `count` is whole slices, and they share one step. A `RunLength` of 0 leaves out `starts` and `sums`.
template <size_t RunLength>
HWY_INLINE void quantize_block(const float* x, size_t count, int32_t weight_offset, QuantizedSlice* to) {
  constexpr size_t runs = RunLength > 0 ? ops::slice_elements / RunLength : 0;
  Floats sizes = largest_in_slice(x);
  for (size_t first = ops::slice_elements; first < count; first += ops::slice_elements)
    sizes = hn::Max(sizes, largest_in_slice(x + first));
  const float largest = max_of_lanes(sizes);
  // Dividing by less could overflow. Such a block is within its bound as zeros.
  const Floats to_steps = splat(largest > 0x1p-93F ? 127 / largest : 0.0F);
  for (const float* const end = x + count; x != end; x += ops::slice_elements, ++to) {
    const auto sums = store_codes<runs>(x, to_steps, reinterpret_cast<int8_t*>(to->codes.data()));
    to->step = largest / 127;
    OPSWEEP_UNROLL for (size_t run = 0; run != runs; ++run) {
      to->starts[run] = magic_bits - weight_offset * sums[run];
      to->sums[run] = static_cast<float>(sums[run]);
    }
  }
}

using QuantizeRow = void (*)(const float* x, size_t depth, size_t block, int32_t weight_offset, QuantizedSlice* to);

/// `depth` and `block` are whole slices.
template <size_t RunLength>
void quantize_row(const float* x, size_t depth, size_t block, int32_t weight_offset, QuantizedSlice* to) {
  for (size_t k = 0; k < depth; k += block)
    quantize_block<RunLength>(x + k, std::min(block, depth - k), weight_offset, to + k / ops::slice_elements);
}

}  // namespace
}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
