// quantize and dequantize. Options: FROM and TO, the two types; those of elementwise.cl.
#include "broadcast.cl"

typedef struct {
  float scale;
  int offset;
} Quantization;

INLINE float scaled_input(Packet packet, int lane, Quantization from) {
  return centred_at(packet, FROM, lane, from.offset) * from.scale;
}

INLINE uint output_bits(float steps, int offset) {
  return IS_FLOAT(TO) ? float_to_bits(steps, TO) : round_to_code(steps, offset, TO);
}

// The host folds the output's scale into the input's where a float can hold their ratio, and leaves a 1.
kernel void per_tensor(INPUT(x), OUTPUT(y), Walk walk, Quantization from, Quantization to) {
  OPEN(x);
  OPEN(y);
  Packet packets[PACKETS];
  load_dense(packets, x, FROM, walk);
  EACH_PACKET(p) {
    float steps[WIDTH];
    EACH_LANE(lane) steps[lane] = scaled_input(packets[p], lane, from);
    if (to.scale != 1) {
      EACH_LANE(lane) steps[lane] /= to.scale;
    }
    Packet result = {{0}};
    EACH_LANE(lane) put_bits(&result, TO, lane, output_bits(steps[lane], to.offset));
    store_dense(y, TO, walk, p, result);
  }
}

#if WIDTH <= 4  // A packet holds no more scales.
// The channels describe the output, or the input if the output is a float.
kernel void per_channel(INPUT(x), OUTPUT(y), Walk walk, Quantization from, INPUT(scales), INPUT(offsets),
                        Layout channels) {
  OPEN(x);
  OPEN(y);
  OPEN(scales);
  OPEN(offsets);
  Packet packets[PACKETS];
  load_dense(packets, x, FROM, walk);
  Packet scale;
  Packet offset;
  EACH_PACKET(p) {
    if (moves_on(p)) {
      const Place place = locate(channels, walk, p);
      scale = load_broadcast(scales, F32, channels, place, walk);
      offset = load_broadcast(offsets, S32, channels, place, walk);
    }
    Packet result = {{0}};
    EACH_LANE(lane) {
      const Quantization channel = {float_at(scale, F32, lane), int_at(offset, S32, lane)};
      const float value =
          IS_FLOAT(TO) ? scaled_input(packets[p], lane, channel) : scaled_input(packets[p], lane, from) / channel.scale;
      put_bits(&result, TO, lane, output_bits(value, channel.offset));
    }
    store_dense(y, TO, walk, p, result);
  }
}
#endif
