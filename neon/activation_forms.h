// The formula of each activation function, on vectors of floats. Errors are relative unless a comment says otherwise.
// Exponentials are taken in base 2, which is cheaper; ops::ActivationTask has the factors that convert to it.
#if defined(OPSWEEP_NEON_ACTIVATION_FORMS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_ACTIVATION_FORMS_H
#undef OPSWEEP_NEON_ACTIVATION_FORMS_H
#else
#define OPSWEEP_NEON_ACTIVATION_FORMS_H
#endif

#include "neon/simd/simd.h"
#include "ops/activation.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

using Form = ops::ActivationForm;

constexpr float log2_e = 1.442695F;

/// n / d for d from 1 to 2^126, within 1.3e-7. On AVX-512 a division would take longer than the rest of the function,
/// so there it is a 14-bit reciprocal estimate and one Newton step.
HWY_INLINE Floats divide(Floats n, Floats d) {
  if constexpr (lanes == 16) {
    const Floats estimate = hn::ApproximateReciprocal(d);
    return n * hn::MulAdd(estimate, hn::NegMulAdd(d, estimate, splat(1.0F)), estimate);
  } else {
    return n / d;
  }
}

/// a (2^t - 1) for t <= 127, within 3e-7. Unlike exp2(t) - 1, it stays accurate as t nears 0.
HWY_INLINE Floats times_exp2_minus_one(Floats a, Floats t) {
  // Below -30, 2^t - 1 is -1 to a float's precision.
  const Exp2Split split = split_exponent(t, -30.0F);
  const Floats f = split.fraction;
  const Floats power = times_power_of_two(a, split);
  // The polynomial is (2^f - 1) / f on [-1/2, 1/2].
  const Floats ratio =
      polynomial(f, 0.6931472F, 0.24022649F, 0.055503573F, 0.009618238F, 0.0013390741F, 0.00015403521F);
  return hn::MulAdd(power, f * ratio, power - a);
}

/// n / (1 + 2^t) for any t, within 3e-7. Above t = 126, where the reciprocal would be subnormal, it is 0.
HWY_INLINE Floats over_one_plus_exp2(Floats n, Floats t) {
  return hn::IfThenZeroElse(t > splat(126.0F), divide(n, splat(1.0F) + exp2(t)));
}

/// `a`, `b` and `rate` are those of ops::ActivationTask. NaN gives NaN, and an infinity gives the function's limit.
template <Form F>
HWY_INLINE Floats activate(Floats x, Floats a, Floats b, Floats rate) {
  const Floats zero = hn::Zero(df);
  if constexpr (F == Form::clamp) return clamp_or_nan(x, b, a);
  if constexpr (F == Form::leaky_relu) return hn::IfThenElse(x > zero, x, a * x);
  if constexpr (F == Form::logistic) return over_one_plus_exp2(splat(1.0F), x * splat(-log2_e));
  if constexpr (F == Form::swish) return over_one_plus_exp2(x, x * rate);
  if constexpr (F == Form::linear) return hn::MulAdd(a, x, b);
  if constexpr (F == Form::abs) return hn::Abs(x);
  if constexpr (F == Form::square) return x * x;
  if constexpr (F == Form::sqrt) return hn::Sqrt(x);
  if constexpr (F == Form::elu) {
    return hn::IfThenElse(x > zero, x, times_exp2_minus_one(a, x * splat(log2_e)));
  }
  if constexpr (F == Form::hard_swish) {
    // The function is 0 from -3 down. Clamping x there keeps -inf from giving -inf * 0.
    const Floats clamped = at_least(x, splat(-3.0F));
    return clamped * at_most((clamped + splat(3.0F)) * splat(1.0F / 6), splat(1.0F));
  }
  if constexpr (F == Form::gelu) {
    // gelu(x) = max(x, 0) - |x| Q(|x|), where Q(u) is the chance that a standard normal variable exceeds u.
    // The polynomial is log2 Q(u), and the result is within 4e-7 |x|. At 16, Q underflows to 0, so the cap on u changes
    // nothing but keeps an infinity out.
    const Floats u = at_most(hn::Abs(x), splat(16.0F));
    const Floats q =
        exp2(polynomial(u, -1.0000008F, -1.1510831F, -0.45927665F, -0.052538052F, 0.0073872157F, -0.00051886094F));
    return hn::NegMulAdd(u, q, at_least(x, zero));
  }
  if constexpr (F == Form::gelu_tanh) {
    // (1 + tanh z) / 2 = 1 / (1 + e^(-2z)). The constants are -2 log2 e sqrt(2 / pi), and 0.044715 times that.
    return over_one_plus_exp2(x, x * polynomial(x * x, -2.3022082F, -0.10294324F));
  }
  if constexpr (F == Form::erf) {
    // Below 1, the polynomial is erf(x) / x. From there to 4, where erf rounds to 1, the other is log2(1 - erf x).
    const Floats u = at_most(hn::Abs(x), splat(4.0F));
    const Floats near = u * polynomial(u * u, 1.1283791F, -0.37612626F, 0.112836F, -0.026854444F, 0.005189535F,
                                       -0.0008020841F, 7.889119e-05F);
    const Floats tail =
        exp2(polynomial(u, -0.0038544347F, -1.612123F, -0.9442279F, -0.12787214F, 0.021320341F, -0.0016597111F));
    return hn::CopySignToAbs(hn::IfThenElse(u < splat(1.0F), near, splat(1.0F) - tail), x);
  }
  if constexpr (F == Form::exp) {
    // exp2 stops at 127, so a large power is taken in two factors.
    const Floats t = at_most(x * splat(log2_e), splat(191.0F));
    const auto large = t > splat(64.0F);
    return exp2(hn::IfThenElse(large, t - splat(64.0F), t)) * hn::IfThenElse(large, splat(0x1p64F), splat(1.0F));
  }
  if constexpr (F == Form::tanh) {
    // tanh(z) = m / (m + 2) for m = e^(2z) - 1, within 3e-7. From m = 2^30 on, the quotient is 1.
    const Floats m = times_exp2_minus_one(splat(1.0F), at_most(x * rate, splat(30.0F)));
    return a * divide(m, m + splat(2.0F));
  }
  if constexpr (F == Form::soft_relu) {
    // ln(1 + exp x) = max(x, 0) + ln(1 + e) for e = exp(-|x|). The polynomial is ln(1 + e) / e on [0, 1], within 3e-7.
    const Floats e = exp2(hn::Abs(x) * splat(-log2_e));
    const Floats ratio = polynomial(e, 0.9999998F, -0.49997407F, 0.33275488F, -0.24495497F, 0.17745312F, -0.10768246F,
                                    0.044090007F, -0.008539277F);
    return hn::MulAdd(e, ratio, at_least(x, zero));
  }
}

}  // namespace
}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
