// Activations of f32, f16 and qsymm16. Options: TYPE, and those of elementwise.cl.
// The function is an argument: one uniform branch a packet costs less than thirteen programs a type.
#include "elementwise.cl"

enum { CLAMP, LEAKY_RELU, HARD_SWISH, GELU, LOGISTIC, TANH, SOFT_RELU, ELU, SWISH, LINEAR, ABS, SQUARE, SQRT };

// Within 2.5 ulp. It may be 0 for a divisor beyond 2^126.
INLINE float quick_divide(float n, float d) {
#if NVIDIA
  float reciprocal;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(d));
  return n * reciprocal;
#else
  return n / d;
#endif
}

// 2^t - 1 within 3e-7 of itself, for t in [-126, 127].
INLINE float exp2_less_one(float t) {
  const float magic = 0x1.8p23f + 127;
  const float rounded = t + magic;
  const float power = as_float(as_uint(rounded) << 23);
  const float f = t - (rounded - magic);
  const float high = 0.009618238f + f * (0.0013390741f + f * 0.00015403521f);
  return power * f * (0.6931472f + f * (0.24022649f + f * (0.055503573f + f * high))) + (power - 1);
}

// n / (1 + 2^t), and 0 where the power is beyond float32.
INLINE float over_one_plus_exp2(float n, float t) { return t > 126 ? 0 : quick_divide(n, 1 + quick_exp2(t)); }

INLINE float tanh_of(float t) {
  const float m = exp2_less_one(clamp_keeping_nan(t, -30, 30));
  return quick_divide(m, m + 2);
}

// The polynomial is log2 of the normal distribution's tail beyond u, to 3e-7 of the whole. The tail is 0 at 16.
INLINE float gelu(float x) {
  const float u = fmin(fabs(x), 16.0f);
  const float high = -0.052538052f + u * (0.0073872157f + u * -0.00051886094f);
  return (x < 0 ? 0 : x) - u * quick_exp2(-1.0000008f + u * (-1.1510831f + u * (-0.45927665f + u * high)));
}

// The polynomial is ln(1 + e) / e on [0, 1], within 2.1e-7.
INLINE float soft_relu(float x) {
  const float e = quick_exp2(fabs(x) * -M_LOG2E_F);
  const float high = 0.17745312f + e * (-0.10768246f + e * (0.044090007f + e * -0.008539277f));
  return fmax(x, 0.0f) + e * (0.9999998f + e * (-0.49997407f + e * (0.33275488f + e * (-0.24495497f + e * high))));
}

#define APPLY(formula)          \
  EACH_LANE(lane) {             \
    const float x = line[lane]; \
    line[lane] = formula;       \
  }                             \
  break

// Each keeps a NaN, and gives the function's limit at an infinity.
INLINE void activate(float* line, int form, float a, float b, float rate) {
  switch (form) {
    case CLAMP: APPLY(clamp_keeping_nan(x, b, a));
    case LEAKY_RELU: APPLY(x > 0 ? x : a * x);
    case HARD_SWISH: APPLY(x < -3 ? 0 : x * fmin((x + 3) * (1.0f / 6), 1.0f));
    case GELU: APPLY(gelu(x));
    case LOGISTIC: APPLY(over_one_plus_exp2(1, x * -M_LOG2E_F));
    case TANH: APPLY(a * tanh_of(x * rate));
    case SOFT_RELU: APPLY(soft_relu(x));
    case ELU: APPLY(x < 0 ? a * exp2_less_one(fmax(x * M_LOG2E_F, -30.0f)) : x);
    case SWISH: APPLY(over_one_plus_exp2(x, x * rate));
    case LINEAR: APPLY(a * x + b);
    case ABS: APPLY(fabs(x));
    case SQUARE: APPLY(x * x);
    case SQRT: APPLY(sqrt(x));
  }
}

kernel void activation(INPUT(x), OUTPUT(y), Walk walk, int form, float a, float b, float rate, float scale,
                       float2 to_steps) {
  OPEN(x);
  OPEN(y);
  Packet packets[PACKETS];
  load_dense(packets, x, TYPE, walk);
  EACH_PACKET(p) {
    float line[WIDTH];
    EACH_LANE(lane) line[lane] = float_at(packets[p], TYPE, lane) * (IS_FLOAT(TYPE) ? 1 : scale);
    activate(line, form, a, b, rate);
    Packet result = {{0}};
    EACH_LANE(lane) {
      const float value = line[lane];
      put_bits(&result, TYPE, lane,
               IS_FLOAT(TYPE) ? float_to_bits(value, TYPE) : round_to_code(value * to_steps.x * to_steps.y, 0, TYPE));
    }
    store_dense(y, TYPE, walk, p, result);
  }
}
