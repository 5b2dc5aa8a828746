// Activation functions of f32, f16 and qsymm16, all computed in float32. 8-bit types use lookup.cl.
//
// The function is a kernel argument, because one uniform branch per packet costs less than building thirteen programs
// for each type. Build options: TYPE, and those of elementwise.cl.
#include "elementwise.cl"

#if TYPE != F32 && TYPE != F16 && TYPE != QSYMM16
#error "activation.cl takes f32, f16 and qsymm16"
#endif

// `ActivationForm` in lib/ops/activation.h has the same order.
enum { CLAMP, LEAKY_RELU, HARD_SWISH, GELU, LOGISTIC, TANH, SOFT_RELU, ELU, SWISH, LINEAR, ABS, SQUARE, SQRT };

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

// The body of one case below: replaces each lane's `x` with the formula.
#define APPLY(formula)            \
  EACH_LANE(lane) {               \
    const float x = values[lane]; \
    values[lane] = formula;       \
  }                               \
  break

// Every function passes a NaN through, and gives its limit at an infinity. `ActivationTask` defines a, b and rate.
INLINE void activate(float* values, int function, float a, float b, float rate) {
  switch (function) {
    case CLAMP: APPLY(clamp_keeping_nan(x, b, a));
    case LEAKY_RELU: APPLY(x > 0 ? x : a * x);
    case HARD_SWISH: APPLY(x < -3 ? 0 : x * fmin((x + 3) * (1.0f / 6), 1.0f));
    case GELU: APPLY(gelu(x));
    case LOGISTIC: APPLY(over_one_plus_exp2(1, x * -M_LOG2E_F));
    case TANH: APPLY(a * tanh_from_exp2(x * rate));
    case SOFT_RELU: APPLY(soft_relu(x));
    case ELU: APPLY(x < 0 ? a * exp2_minus_one(fmax(x * M_LOG2E_F, -30.0f)) : x);
    case SWISH: APPLY(over_one_plus_exp2(x, x * rate));
    case LINEAR: APPLY(a * x + b);
    case ABS: APPLY(fabs(x));
    case SQUARE: APPLY(x * x);
    case SQRT: APPLY(sqrt(x));
  }
}

// For codes, `scale` is the input's, and the product of `to_steps` is the reciprocal of the output's.
kernel void activation(INPUT(x), OUTPUT(y), PacketGrid grid, int function, float a, float b, float rate, float scale,
                       float2 to_steps) {
  OPEN(x);
  OPEN(y);
  Packet packets[PACKETS];
  load_dense(packets, x, TYPE, grid);
  EACH_PACKET(p) {
    float values[WIDTH];
    EACH_LANE(lane) values[lane] = float_at(packets[p], TYPE, lane) * (IS_FLOAT(TYPE) ? 1 : scale);
    activate(values, function, a, b, rate);
    Packet result = {{0}};
    EACH_LANE(lane) {
      const float value = values[lane];
      put_bits(&result, TYPE, lane,
               IS_FLOAT(TYPE) ? float_to_bits(value, TYPE) : round_to_code(value * to_steps.x * to_steps.y, 0, TYPE));
    }
    store_dense(y, TYPE, grid, p, result);
  }
}
