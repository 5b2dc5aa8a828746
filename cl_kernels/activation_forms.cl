// The functions behind activation, glu and the softcap of attention, in float32.
#pragma once

#include "common.cl"

// `ActivationForm` in lib/ops/activation.h has the same order.
enum {
  CLAMP,
  LEAKY_RELU,
  HARD_SWISH,
  GELU,
  LOGISTIC,
  TANH,
  SOFT_RELU,
  ELU,
  SWISH,
  LINEAR,
  ABS,
  SQUARE,
  SQRT,
  GELU_TANH,
  ERF,
  EXP
};

// n / d within 2.5 ulp. The result may be 0 for |d| > 2^126.
INLINE float quick_divide(float n, float d) {
#if NVIDIA
  float reciprocal;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(d));
  return n * reciprocal;
#else
  return n / d;
#endif
}

// 2^t - 1 for t in [-126, 127], with a relative error within 3e-7, also near 0. With t = n + f and |f| <= 1/2, it is
// 2^n (2^f - 1) + (2^n - 1), and a polynomial gives (2^f - 1) / f.
INLINE float exp2_minus_one(float t) {
  // The sum's low bits are n + 127, which is the exponent field of 2^n.
  const float magic = ROUNDING_BIAS + 127;
  const float rounded = t + magic;
  const float power = as_float(as_uint(rounded) << 23);
  const float f = t - (rounded - magic);
  const float high = 0.009618238f + f * (0.0013390741f + f * 0.00015403521f);
  return power * f * (0.6931472f + f * (0.24022649f + f * (0.055503573f + f * high))) + (power - 1);
}

// n / (1 + 2^t), or 0 for t > 126, where the divisor is out of quick_divide's range.
INLINE float over_one_plus_exp2(float n, float t) { return t > 126 ? 0 : quick_divide(n, 1 + quick_exp2(t)); }

// tanh(x) = (2^t - 1) / (2^t + 1), for t = 2 x log2(e). From |t| = 30 on, that rounds to +-1.
INLINE float tanh_from_exp2(float t) {
  const float m = exp2_minus_one(clamp_keeping_nan(t, -30, 30));
  return quick_divide(m, m + 2);
}

// gelu(x) = max(x, 0) - |x| Q(|x|), where Q is the upper tail of the normal distribution. The polynomial is log2 Q, and
// gives Q with an absolute error of about 3e-7. At 16, Q has underflowed to 0, so the cap keeps infinities out.
INLINE float gelu(float x) {
  const float u = fmin(fabs(x), 16.0f);
  const float high = -0.052538052f + u * (0.0073872157f + u * -0.00051886094f);
  return (x < 0 ? 0 : x) - u * quick_exp2(-1.0000008f + u * (-1.1510831f + u * (-0.45927665f + u * high)));
}

// ln(1 + exp(x)) = max(x, 0) + ln(1 + e), with e = exp(-|x|), which cannot overflow. The polynomial is ln(1 + e) / e on
// [0, 1], within 2.1e-7.
INLINE float soft_relu(float x) {
  const float e = quick_exp2(fabs(x) * -M_LOG2E_F);
  const float high = 0.17745312f + e * (-0.10768246f + e * (0.044090007f + e * -0.008539277f));
  return fmax(x, 0.0f) + e * (0.9999998f + e * (-0.49997407f + e * (0.33275488f + e * (-0.24495497f + e * high))));
}

// x (1 + tanh z) / 2 = x / (1 + exp(-2z)). The constants are -2 log2(e) sqrt(2 / pi), and 0.044715 times that.
INLINE float gelu_tanh(float x) { return over_one_plus_exp2(x, x * (-2.3022082f + -0.10294324f * (x * x))); }

// Within 2e-7 of its value. Below 1, the polynomial is erf(x) / x. From there to 4, where erf rounds to 1, the other is
// log2(1 - erf(x)).
INLINE float quick_erf(float x) {
  const float u = clamp_keeping_nan(fabs(x), 0, 4);
  const float s = u * u;
  const float high = -0.026854444f + s * (0.005189535f + s * (-0.0008020841f + s * 7.889119e-05f));
  const float near = u * (1.1283791f + s * (-0.37612626f + s * (0.112836f + s * high)));
  const float far_high = -0.12787214f + u * (0.021320341f + u * -0.0016597111f);
  const float tail = quick_exp2(-0.0038544347f + u * (-1.612123f + u * (-0.9442279f + u * far_high)));
  return copysign(u < 1 ? near : 1 - tail, x);
}

// The body of a case in a switch over functions: replaces the `x` in each lane of `values` with the formula.
#define APPLY(formula)            \
  EACH_LANE(lane) {               \
    const float x = values[lane]; \
    values[lane] = formula;       \
  }                               \
  break
