// glu: an activation of the gate, times the input.
#include "core/device.h"
#include "core/problem.h"
#include "neon/elementwise.h"
#include "neon/host.h"
#include "neon/storage.h"
#include "ops/activation.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/glu.cpp"
#include <hwy/foreach_target.h>

#include "neon/activation_forms.h"
#include "neon/simd/chunks.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

template <class T, Form F>
void gate_chunk(const Chunk& chunk, const ops::ActivationTask& task) {
  const Floats a = splat(task.a);
  const Floats b = splat(task.b);
  const Floats rate = splat(task.rate);
  map_vectors<T, T, T>(chunk, [&](Floats x, Floats gate) OPSWEEP_INLINE { return activate<F>(gate, a, b, rate) * x; });
}

}  // namespace

Variants glu(const Problem& problem, const Host& host) {
  const ops::ActivationTask task(problem);
  const auto gate = with_float_storage(problem.output.dtype, [&]<class T>() {
    if (task.form == Form::swish) return gate_chunk<T, Form::swish>;
    if (task.form == Form::gelu) return gate_chunk<T, Form::gelu>;
    return task.form == Form::gelu_tanh ? gate_chunk<T, Form::gelu_tanh> : gate_chunk<T, Form::clamp>;
  });
  return elementwise(problem, host, {Operand::input(problem, 0), Operand::input(problem, 1)},
                     [=](const Chunk& chunk) { gate(chunk, task); });
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
