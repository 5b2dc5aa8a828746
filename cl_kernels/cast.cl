// cast from TYPE to OUT_TYPE. The other build options are those of elementwise.cl.
#include "elementwise.cl"

// An 8-bit output is first clamped to +-limit, which is infinite unless it saturates.
kernel void cast(INPUT(x), OUTPUT(y), PacketGrid grid, float limit) {
  OPEN(x);
  OPEN(y);
  Packet packets[PACKETS];
  load_dense(packets, x, TYPE, grid);
  EACH_PACKET(p) {
    Packet result = {{0}};
    EACH_LANE(lane) {
      const float value = float_at(packets[p], TYPE, lane);
      put_float(&result, OUT_TYPE, lane, IS_FLOAT8(OUT_TYPE) ? clamp_keeping_nan(value, -limit, limit) : value);
    }
    store_dense(y, OUT_TYPE, grid, p, result);
  }
}
