// glu: an activation of the gate, times the input. Build options: TYPE, and those of elementwise.cl.
#include "activation_forms.cl"
#include "elementwise.cl"

INLINE void activate_gate(float* values, int function) {
  switch (function) {
    case SWISH: APPLY(over_one_plus_exp2(x, x * -M_LOG2E_F));
    case GELU: APPLY(gelu(x));
    case GELU_TANH: APPLY(gelu_tanh(x));
    case CLAMP: APPLY(x < 0 ? 0 : x);
  }
}

kernel void glu(INPUT(x), OUTPUT(y), PacketGrid grid, INPUT(gate), int function) {
  OPEN(x);
  OPEN(gate);
  OPEN(y);
  Packet xs[PACKETS];
  Packet gates[PACKETS];
  load_dense(xs, x, TYPE, grid);
  load_dense(gates, gate, TYPE, grid);
  EACH_PACKET(p) {
    float values[WIDTH];
    EACH_LANE(lane) values[lane] = float_at(gates[p], TYPE, lane);
    activate_gate(values, function);
    Packet result = {{0}};
    EACH_LANE(lane) put_float(&result, TYPE, lane, values[lane] * float_at(xs[p], TYPE, lane));
    store_dense(y, TYPE, grid, p, result);
  }
}
