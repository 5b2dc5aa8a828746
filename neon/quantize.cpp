// quantize and dequantize: convert between floats and codes, or from one quantization to another.
// There are three ways, fastest first: a lookup table from 8 bits to 8 bits, one factor for the whole tensor, and a
// scale and an offset for each element. ops::ConversionTask decides which apply.
#include "ops/quantize.h"

#include <opsweep/tensor_info.h>

#include <type_traits>
#include <vector>

#include "core/device.h"
#include "core/problem.h"
#include "neon/elementwise.h"
#include "neon/host.h"
#include "neon/storage.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/quantize.cpp"
#include <hwy/foreach_target.h>

#include "neon/simd/chunks.h"
#include "neon/simd/codes.h"
#include "neon/simd/lookup.h"
#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

using ops::ConversionTask;

/// Computes (in - from.offset) * from.scale, and for codes rounds it and adds `to_offset`.
/// `from.scale` is the factor of the whole conversion.
template <class In, class Out>
void convert_per_tensor(const Chunk& chunk, Quantization from, Ints to_offset) {
  const auto convert = [&](Floats x) OPSWEEP_INLINE {
    if constexpr (std::is_integral_v<Out>) {
      return round_to_code(x, splat(from.scale), to_offset);
    } else {
      return x * splat(from.scale);
    }
  };
  map_quads<Out, In>(
      chunk, [&](const In* in) OPSWEEP_INLINE { return apply_to_each(convert, load_centred(in, from.offset)); });
}

/// The second and third operands are each element's scale and offset: the output's when quantizing, and the input's
/// when dequantizing. `from` is used only from codes to codes.
template <class In, class Out>
void convert_per_element(const Chunk& chunk, Quantization from) {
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
  if constexpr (is_byte_code<In> && is_byte_code<Out>) {
    if (task.table) return lookup_kernel(*task.table);
  }
  if (!task.factor) return [from = task.from](const Chunk& chunk) { convert_per_element<In, Out>(chunk, from); };
  return [from = Quantization{*task.factor, task.from.offset}, offset = task.to.offset](const Chunk& chunk) {
    convert_per_tensor<In, Out>(chunk, from, splat(offset));
  };
}

/// The operands that kernel_for's kernel reads. Without per-channel inputs, convert_per_element gets `uniform` for
/// every element.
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
  const auto kernel_from = [&]<class In>() {
    return with_storage<qasymm8, qasymm8_signed, qasymm16, qsymm16>(
        problem.output.dtype, [&]<class Out>() { return kernel_for<In, Out>(task); });
  };
  return elementwise(problem, host, operands_of(problem, task, task.to),
                     with_storage<f32, f16, bf16, qasymm8, qasymm8_signed>(problem.inputs[0].dtype, kernel_from));
}

Variants dequantize(const Problem& problem, const Host& host) {
  using enum DataType;
  const ConversionTask task(problem);
  const auto kernel_from = [&]<class In>() {
    return with_storage<f32, f16, bf16>(problem.output.dtype, [&]<class Out>() { return kernel_for<In, Out>(task); });
  };
  return elementwise(problem, host, operands_of(problem, task, task.from),
                     with_storage<qasymm8, qasymm8_signed, qasymm16, qsymm16>(problem.inputs[0].dtype, kernel_from));
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
