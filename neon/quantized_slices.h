// Activations as int8, for a caller that allows operands=int8. A slice is 32 of a row.
#if defined(OPSWEEP_NEON_QUANTIZED_SLICES_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_QUANTIZED_SLICES_H
#undef OPSWEEP_NEON_QUANTIZED_SLICES_H
#else
#define OPSWEEP_NEON_QUANTIZED_SLICES_H
#endif

#include <array>

#include "neon/simd/simd.h"
#include "ops/weight_blocks.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

/// The real value of a code is `step` times it. The arrays have an entry for each run of weights that share a scale.
struct QuantizedSlice {
  std::array<int32_t, ops::slice_elements / 4> codes;
  std::array<int32_t, 2> starts;  ///< What the weights' fixed offset adds to the run's dot product.
  std::array<float, 2> sums;      ///< Of the codes.
  float step;
};

/// Of values that fit in int8. NEON's saturating instructions would be twice as many, on half of its pipes.
HWY_INLINE Bytes low_bytes(const Four<Ints>& v) {
  if constexpr (HWY_ARCH_X86 != 0) return narrow_codes<int8_t>(v);
  const hn::ScalableTag<uint16_t> d;
  const auto halves = [&](Ints low, Ints high) OPSWEEP_INLINE {
    return hn::BitCast(db, hn::ConcatEven(d, hn::BitCast(d, high), hn::BitCast(d, low)));
  };
  return hn::ConcatEven(db, halves(v.c, v.d), halves(v.a, v.b));
}

/// `count` is whole slices, and they share one step. A `RunLength` of 0 leaves out `starts` and `sums`.
template <size_t RunLength>
HWY_INLINE void quantize_block(const float* x, size_t count, int32_t weight_offset, QuantizedSlice* to) {
  Floats largest = hn::Zero(df);
  for (size_t first = 0; first < count; first += ops::slice_elements) {
    OPSWEEP_UNROLL for (size_t i = 0; i < ops::slice_elements; i += lanes) largest =
        hn::Max(largest, hn::Abs(load(x + first + i)));
  }
  const float step = max_of_lanes(largest) / 127;
  // The reciprocal of a smaller step could overflow. Such a block is within its bound as zeros.
  const Floats to_steps = splat(step > 0x1p-100F ? 1 / step : 0.0F);
  for (const float* const end = x + count; x != end; x += ops::slice_elements, ++to) {
    constexpr size_t vectors = ops::slice_elements / lanes;
    Ints codes[vectors];
    OPSWEEP_UNROLL for (size_t v = 0; v < vectors; ++v) codes[v] = round_to_int(load(x + v * lanes) * to_steps);
    auto* bytes = reinterpret_cast<int8_t*>(to->codes.data());
    OPSWEEP_UNROLL for (size_t v = 0; v < vectors; v += vectors >= 4 ? 4 : 1) {
      if constexpr (vectors >= 4) {
        hn::StoreU(low_bytes({codes[v], codes[v + 1], codes[v + 2], codes[v + 3]}), db,
                   reinterpret_cast<uint8_t*>(bytes) + v * lanes);
      } else {
        store(codes[v], bytes + v * lanes);
      }
    }
    to->step = step;
    if constexpr (RunLength > 0) {
      OPSWEEP_UNROLL for (size_t run = 0; run < ops::slice_elements / RunLength; ++run) {
        Ints sums = codes[run * RunLength / lanes];
        OPSWEEP_UNROLL for (size_t v = 1; v < RunLength / lanes; ++v) sums += codes[run * RunLength / lanes + v];
        const int32_t sum = sum_of_lanes(sums);
        to->starts[run] = -weight_offset * sum;
        to->sums[run] = static_cast<float>(sum);
      }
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
