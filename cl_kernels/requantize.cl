// int32 sums to codes. Options: TYPE, the output's; those of elementwise.cl.
#include "broadcast.cl"
#include "output_stage.cl"

typedef struct {
  int biased, per_channel, single_rounding;
  int multiplier, shift, offset, low, high;
} Stage;

// As add_sat, in three instructions once the bounds of a shared bias are known.
INLINE int add_bias(int v, int bias) { return clamp(v, INT_MIN - min(bias, 0), INT_MAX - max(bias, 0)) + bias; }

// An input that the stage does not ask for is not read.
kernel void requantize(INPUT(x), OUTPUT(y), Walk walk, Stage stage, INPUT(biases), INPUT(multipliers), INPUT(shifts),
                       Layout channels) {
  OPEN(x);
  OPEN(y);
  OPEN(biases);
  OPEN(multipliers);
  OPEN(shifts);
  Packet packets[PACKETS];
  load_dense(packets, x, S32, walk);
  int bias[WIDTH] = {0};
  int multiplier[WIDTH];
  int shift[WIDTH];
  EACH_LANE(lane) {
    multiplier[lane] = stage.multiplier;
    shift[lane] = stage.shift;
  }
  bool right_only = stage.shift > 0;
  EACH_PACKET(p) {
    if (moves_on(p) && (stage.biased || stage.per_channel)) {
      const Place place = locate(channels, walk, p);
      // All three are asked for before any is used, so that their waits overlap.
      Packet given[3] = {{{0}}};
      if (stage.biased) given[0] = load_broadcast(biases, S32, channels, place, walk);
      if (stage.per_channel) {
        given[1] = load_broadcast(multipliers, S32, channels, place, walk);
        given[2] = load_broadcast(shifts, S32, channels, place, walk);
        EACH_LANE(lane) multiplier[lane] = max(int_at(given[1], S32, lane), 0);
        EACH_LANE(lane) shift[lane] = clamp(int_at(given[2], S32, lane), -30, 31);
        right_only = true;
        EACH_LANE(lane) right_only &= shift[lane] > 0;
      }
      EACH_LANE(lane) bias[lane] = int_at(given[0], S32, lane);
    }
    int v[WIDTH];
    EACH_LANE(lane) v[lane] = int_at(packets[p], S32, lane);
    if (stage.biased) {
      EACH_LANE(lane) v[lane] = add_bias(v[lane], bias[lane]);
    }
    if (right_only) {
      EACH_LANE(lane) v[lane] = rescale_right(v[lane], multiplier[lane], shift[lane], stage.single_rounding);
    } else {
      EACH_LANE(lane) v[lane] = rescale(v[lane], multiplier[lane], shift[lane], stage.single_rounding);
    }
    Packet result = {{0}};
    EACH_LANE(lane) put_bits(&result, TYPE, lane, to_code(v[lane], stage.offset, stage.low, stage.high));
    store_dense(y, TYPE, walk, p, result);
  }
}
