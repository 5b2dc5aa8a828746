#include "ops/activation.h"

#include "neon/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/activation.cpp"
#include <hwy/foreach_target.h>

#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {

#include "neon/simd/chunks.h"
#include "neon/simd/codes.h"
#include "neon/simd/lookup.h"

namespace {

using Form = ops::ActivationForm;

constexpr float log2_e = 1.442695F;

/// n / d within 1.3e-7, for d from 1 to 2^126. AVX-512's own division would be slower than all the rest of a function.
HWY_INLINE Floats divide(Floats n, Floats d) {
  if constexpr (lanes == 16) {
    const Floats estimate = hn::ApproximateReciprocal(d);
    return n * hn::MulAdd(estimate, hn::NegMulAdd(d, estimate, splat(1.0F)), estimate);
  } else {
    return n / d;
  }
}

/// a (2^t - 1) within 3e-7 of itself, for t <= 127.
HWY_INLINE Floats times_exp2_less_one(Floats a, Floats t) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  const Floats f = fraction(t);
  const Floats power = scale_by_power(a, t - f);
#else
  const Floats magic = splat(0x1.8p23F + 127);
  t = at_least(t, splat(-30.0F));
  const Floats rounded = t + magic;
  const Floats f = t - (rounded - magic);
  const Floats power = a * hn::BitCast(df, hn::ShiftLeft<23>(hn::BitCast(di, rounded)));
#endif
  const Floats ratio =
      polynomial(f, 0.6931472F, 0.24022649F, 0.055503573F, 0.009618238F, 0.0013390741F, 0.00015403521F);
  return hn::MulAdd(power, f * ratio, power - a);
}

/// n / (1 + 2^t), and 0 where the reciprocal would be subnormal.
HWY_INLINE Floats over_one_plus_exp2(Floats n, Floats t) {
  return hn::IfThenZeroElse(t > splat(126.0F), divide(n, splat(1.0F) + exp2(t)));
}

/// Each keeps a NaN, and gives the function's limit at an infinity.
template <Form F>
HWY_INLINE Floats activate(Floats x, Floats a, Floats b, Floats rate) {
  const Floats zero = hn::Zero(df);
  if constexpr (F == Form::clamp) return at_most(at_least(x, b), a);
  if constexpr (F == Form::leaky_relu) return hn::IfThenElse(x > zero, x, a * x);
  if constexpr (F == Form::logistic) return over_one_plus_exp2(splat(1.0F), x * splat(-log2_e));
  if constexpr (F == Form::swish) return over_one_plus_exp2(x, x * rate);
  if constexpr (F == Form::linear) return hn::MulAdd(a, x, b);
  if constexpr (F == Form::abs) return hn::Abs(x);
  if constexpr (F == Form::square) return x * x;
  if constexpr (F == Form::sqrt) return hn::Sqrt(x);
  if constexpr (F == Form::elu) {
    return hn::IfThenElse(x > zero, x, times_exp2_less_one(a, x * splat(log2_e)));
  }
  if constexpr (F == Form::hard_swish) {
    const Floats held = at_least(x, splat(-3.0F));
    return held * at_most((held + splat(3.0F)) * splat(1.0F / 6), splat(1.0F));
  }
  if constexpr (F == Form::gelu) {
    // The polynomial is log2 of the normal distribution's tail beyond u, to 3e-7 of the whole. The tail is 0 at 16.
    const Floats u = at_most(hn::Abs(x), splat(16.0F));
    const Floats tail =
        exp2(polynomial(u, -1.0000008F, -1.1510831F, -0.45927665F, -0.052538052F, 0.0073872157F, -0.00051886094F));
    return hn::NegMulAdd(u, tail, at_least(x, zero));
  }
  if constexpr (F == Form::tanh) {
    const Floats m = times_exp2_less_one(splat(1.0F), at_most(x * rate, splat(30.0F)));
    return a * divide(m, m + splat(2.0F));
  }
  if constexpr (F == Form::soft_relu) {
    // The polynomial is ln(1 + e) / e on [0, 1], within 2.1e-7.
    const Floats e = exp2(hn::Abs(x) * splat(-log2_e));
    const Floats ratio = polynomial(e, 0.9999998F, -0.49997407F, 0.33275488F, -0.24495497F, 0.17745312F, -0.10768246F,
                                    0.044090007F, -0.008539277F);
    return hn::MulAdd(e, ratio, at_least(x, zero));
  }
}

template <class T, Form F>
void run(const Chunk& chunk, const ops::ActivationTask& task, float scale) {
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

template <class T, size_t... F>
ChunkKernel formula_kernel(const ops::ActivationTask& task, float scale, std::index_sequence<F...> /*forms*/) {
  const auto chosen = std::array{run<T, Form{F}>...}.at(static_cast<size_t>(task.form));
  return [=](const Chunk& chunk) { chosen(chunk, task, scale); };
}

}  // namespace

Variants activation(const Problem& problem, const Host& host) {
  using enum DataType;
  const ops::ActivationTask task(problem);
  const TensorInfo& input = problem.inputs[0];
  const auto by_formula = [&]<class T>() {
    return formula_kernel<T>(task, input.qinfo.scale, std::make_index_sequence<static_cast<size_t>(Form::sqrt) + 1>());
  };
  return elementwise(problem, host, {Operand::input(problem, 0)},
                     size_of(input.dtype) == 1 ? lookup_kernel(task.table(problem))
                                               : with_storage<f32, f16, qsymm16>(input.dtype, by_formula));
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
