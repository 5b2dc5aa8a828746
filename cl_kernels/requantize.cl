// int32 sums to codes. Options: TYPE, the output's; those of elementwise.cl.
#include "broadcast.cl"
#include "output_stage.cl"

typedef struct {
  int biased, per_channel, single_rounding;
  int multiplier, shift, offset, low, high;
} Stage;

// An input that the stage does not ask for is not read.
kernel void requantize(INPUT(x), OUTPUT(y), uint count, Stage stage, INPUT(biases), INPUT(multipliers), INPUT(shifts),
                       Layout channels) {
  OPEN(x);
  OPEN(y);
  OPEN(biases);
  OPEN(multipliers);
  OPEN(shifts);
  Packet packets[PACKETS];
  EACH_PACKET(p) packets[p] = load_dense(x, S32, p, count);
  EACH_PACKET(p) {
    const Place place = locate(channels, p);
    int v[WIDTH];
    EACH_LANE(lane) v[lane] = int_at(packets[p], S32, lane);
    if (stage.biased) {
      const Packet bias = load_broadcast(biases, S32, channels, place, count);
      EACH_LANE(lane) v[lane] = add_sat(v[lane], int_at(bias, S32, lane));
    }
    if (stage.per_channel) {
      const Packet multiplier = load_broadcast(multipliers, S32, channels, place, count);
      const Packet shift = load_broadcast(shifts, S32, channels, place, count);
      EACH_LANE(lane) {
        v[lane] = rescale(v[lane], max(int_at(multiplier, S32, lane), 0), clamp(int_at(shift, S32, lane), -30, 31),
                          stage.single_rounding);
      }
    } else {
      EACH_LANE(lane) v[lane] = rescale(v[lane], stage.multiplier, stage.shift, stage.single_rounding);
    }
    Packet result = {{0}};
    EACH_LANE(lane) put_bits(&result, TYPE, lane, to_code(v[lane], stage.offset, stage.low, stage.high));
    store_dense(y, TYPE, p, count, result);
  }
}
