// Activation functions of floats and qsymm16, all computed in float32. 8-bit types use lookup.cl.
//
// The function is a kernel argument, because one uniform branch per packet costs less than building a program for
// each function and type. Build options: TYPE, and those of elementwise.cl.
#include "activation_forms.cl"
#include "elementwise.cl"

#if !IS_FLOAT(TYPE) && TYPE != QSYMM16
#error "activation.cl takes floats and qsymm16"
#endif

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
    case GELU_TANH: APPLY(gelu_tanh(x));
    case ERF: APPLY(quick_erf(x));
    case EXP: APPLY(quick_exp2(x * M_LOG2E_F));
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
