#include "ops/quantize.h"

#include "neon/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/quantize.cpp"
#include <hwy/foreach_target.h>

#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {

#include "neon/simd/chunks.h"
#include "neon/simd/codes.h"
#include "neon/simd/lookup.h"

namespace {

using ops::ConversionTask;

/// One factor for every element, in either direction.
template <class In, class Out>
void scale_all(const Chunk& chunk, Quantization from, Ints to_offset) {
  const auto convert = [&](Floats x) OPSWEEP_INLINE {
    if constexpr (std::is_integral_v<Out>) {
      return round_to_code(x, splat(from.scale), to_offset);
    } else {
      return x * splat(from.scale);
    }
  };
  map_blocks<Out, In>(
      chunk, [&](const In* in) OPSWEEP_INLINE { return apply_to_each(convert, load_centred(in, from.offset)); });
}

/// A scale and an offset beside each element.
template <class In, class Out>
void scale_each(const Chunk& chunk, Quantization from) {
  map_vectors<Out, In, float, int32_t>(chunk, [&](VectorOf<In> x, Floats scale, Ints offset) OPSWEEP_INLINE {
    if constexpr (!std::is_integral_v<Out>) {
      return to_float(x - offset) * scale;
    } else if constexpr (std::is_integral_v<In>) {
      return round_to_code(to_float(x - splat(from.offset)) * splat(from.scale) / scale, splat(1.0F), offset);
    } else {
      return round_to_code(x / scale, splat(1.0F), offset);
    }
  });
}

template <class In, class Out>
ChunkKernel kernel_for(const ConversionTask& task) {
  if (!task.factor) return [from = task.from](const Chunk& chunk) { scale_each<In, Out>(chunk, from); };
  return [from = Quantization{*task.factor, task.from.offset}, offset = task.to.offset](const Chunk& chunk) {
    scale_all<In, Out>(chunk, from, splat(offset));
  };
}

/// `uniform` stands in for the per-channel inputs where there are none.
std::vector<Operand> operands_of(const Problem& problem, const ConversionTask& task, Quantization uniform) {
  const Operand input = Operand::input(problem, 0);
  if (task.factor || task.table) return {input};
  if (task.per_channel) return {input, {1, task.channels}, {2, task.channels}};
  return {input, Operand::constant(problem, uniform.scale), Operand::constant(problem, uniform.offset)};
}

}  // namespace

Variants quantize(const Problem& problem, const Host& host) {
  using enum DataType;
  const ConversionTask task(problem);
  const auto from = [&]<class In>() {
    return with_storage<qasymm8, qasymm8_signed, qasymm16, qsymm16>(
        problem.output.dtype, [&]<class Out>() { return kernel_for<In, Out>(task); });
  };
  return elementwise(problem, host, operands_of(problem, task, task.to),
                     task.table ? lookup_kernel(*task.table)
                                : with_storage<f32, f16, qasymm8, qasymm8_signed>(problem.inputs[0].dtype, from));
}

Variants dequantize(const Problem& problem, const Host& host) {
  using enum DataType;
  const ConversionTask task(problem);
  const auto from = [&]<class In>() {
    return with_storage<f32, f16>(problem.output.dtype, [&]<class Out>() { return kernel_for<In, Out>(task); });
  };
  return elementwise(problem, host, operands_of(problem, task, task.from),
                     with_storage<qasymm8, qasymm8_signed, qasymm16, qsymm16>(problem.inputs[0].dtype, from));
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
