// activation: applies one function to each element. An 8-bit input has only 256 values, so it takes a lookup table.
// Other types evaluate the formula in float.
#include "ops/activation.h"

#include <opsweep/tensor_info.h>

#include <array>
#include <type_traits>
#include <utility>

#include "core/device.h"
#include "core/problem.h"
#include "neon/elementwise.h"
#include "neon/host.h"
#include "neon/storage.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/activation.cpp"
#include <hwy/foreach_target.h>

#include "neon/activation_forms.h"
#include "neon/simd/chunks.h"
#include "neon/simd/codes.h"
#include "neon/simd/lookup.h"
#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

/// T is a float type, or int16 codes, which have `scale` and no offset.
template <class T, Form F>
void activate_chunk(const Chunk& chunk, const ops::ActivationTask& task, float scale) {
  const Floats a = splat(task.a);
  const Floats b = splat(task.b);
  const Floats rate = splat(task.rate);
  const std::array<float, 2> to_steps = task.to_steps;
  map_vectors<T, T>(chunk, [&](VectorOf<T> stored) OPSWEEP_INLINE {
    if constexpr (std::is_integral_v<T>) {
      const Floats y = activate<F>(to_float(stored) * splat(scale), a, b, rate);
      return round_to_code(y * splat(to_steps[0]), splat(to_steps[1]), hn::Zero(di));
    } else {
      return activate<F>(stored, a, b, rate);
    }
  });
}

/// Compiles a loop for each form, and picks the task's.
template <class T, size_t... F>
ChunkKernel formula_kernel(const ops::ActivationTask& task, float scale, std::index_sequence<F...> /*forms*/) {
  const auto chosen = std::array{activate_chunk<T, Form{F}>...}.at(static_cast<size_t>(task.form));
  return [=](const Chunk& chunk) { chosen(chunk, task, scale); };
}

}  // namespace

Variants activation(const Problem& problem, const Host& host) {
  using enum DataType;
  const ops::ActivationTask task(problem);
  const TensorInfo& input = problem.inputs[0];
  const ChunkKernel kernel =
      with_storage<f32, f16, bf16, qasymm8, qasymm8_signed, qsymm16>(input.dtype, [&]<class T>() {
        if constexpr (is_byte_code<T>) {
          return lookup_kernel(task.table(problem));
        } else {
          return formula_kernel<T>(task, input.qinfo.scale, std::make_index_sequence<ops::activation_form_count>());
        }
      });
  return elementwise(problem, host, {Operand::input(problem, 0)}, kernel);
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
