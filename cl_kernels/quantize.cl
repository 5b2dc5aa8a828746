// quantize and dequantize: conversions between floats and codes, or between two quantizations, through float32. Between
// 8-bit types with one scale each, lookup.cl is used instead.
//
// Build options: FROM and TO, the two types; and those of elementwise.cl.
#include "broadcast.cl"

#define CAN_CONVERT(type) ((type) == F32 || (type) == F16 || IS_BYTE_CODE(type) || IS_SHORT_CODE(type))
#if !CAN_CONVERT(FROM) || !CAN_CONVERT(TO)
#error "quantize.cl takes f32, f16 and codes"
#endif

// real = (code - offset) * scale. A float tensor has a scale of 1 and an offset of 0.
typedef struct {
  float scale;
  int offset;
} Quantization;
CHECK_HOST_SIZE(Quantization);

INLINE float scaled_input(Packet packet, int lane, Quantization from) {
  return less_offset_at(packet, FROM, lane, from.offset) * from.scale;
}

// `steps` is the real value divided by the output's scale.
INLINE uint output_bits(float steps, int offset) {
  return IS_FLOAT(TO) ? float_to_bits(steps, TO) : round_to_code(steps, offset, TO);
}

// One scale for each tensor. Where a float can hold the ratio of the two, the host passes it as from.scale and sets
// to.scale to 1, which saves the division.
kernel void per_tensor(INPUT(x), OUTPUT(y), PacketGrid grid, Quantization from, Quantization to) {
  OPEN(x);
  OPEN(y);
  Packet packets[PACKETS];
  load_dense(packets, x, FROM, grid);
  EACH_PACKET(p) {
    float steps[WIDTH];
    EACH_LANE(lane) steps[lane] = scaled_input(packets[p], lane, from);
    if (to.scale != 1) {
      EACH_LANE(lane) steps[lane] /= to.scale;
    }
    Packet result = {{0}};
    EACH_LANE(lane) put_bits(&result, TO, lane, output_bits(steps[lane], to.offset));
    store_dense(y, TO, grid, p, result);
  }
}

#if WIDTH <= 4  // The scales of a packet's lanes must fit in one packet themselves.
// A scale and an offset for each channel. They are the output's, or the input's if the output is a float.
kernel void per_channel(INPUT(x), OUTPUT(y), PacketGrid grid, Quantization from, INPUT(scales), INPUT(offsets),
                        Layout channels) {
  OPEN(x);
  OPEN(y);
  OPEN(scales);
  OPEN(offsets);
  Packet packets[PACKETS];
  load_dense(packets, x, FROM, grid);
  Packet scale;
  Packet offset;
  EACH_PACKET(p) {
    if (needs_reload(p)) {
      const Source source = locate(channels, grid, p);
      scale = load_broadcast(scales, F32, channels, source, grid);
      offset = load_broadcast(offsets, S32, channels, source, grid);
    }
    Packet result = {{0}};
    EACH_LANE(lane) {
      const Quantization channel = {float_at(scale, F32, lane), int_at(offset, S32, lane)};
      const float value =
          IS_FLOAT(TO) ? scaled_input(packets[p], lane, channel) : scaled_input(packets[p], lane, from) / channel.scale;
      put_bits(&result, TO, lane, output_bits(value, channel.offset));
    }
    store_dense(y, TO, grid, p, result);
  }
}
#endif
