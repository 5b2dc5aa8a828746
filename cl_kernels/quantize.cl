// quantize and dequantize: conversions between floats and codes, or between two quantizations, through float32. Between
// 8-bit types with one scale each, lookup.cl is used instead.
//
// Build options: FROM and TO, the two types; and those of elementwise.cl.
#include "broadcast.cl"

#define CAN_CONVERT(type) (IS_FLOAT(type) || IS_BYTE_CODE(type) || IS_SHORT_CODE(type))
#if !CAN_CONVERT(FROM) || !CAN_CONVERT(TO)
#error "quantize.cl takes floats and codes"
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

// The bits of a lane's result. `channel` is the output's quantization, or the input's if the output is a float.
INLINE uint convert_lane(Packet packet, int lane, Quantization from, Quantization channel) {
  const float value =
      IS_FLOAT(TO) ? scaled_input(packet, lane, channel) : scaled_input(packet, lane, from) / channel.scale;
  return output_bits(value, channel.offset);
}

INLINE Quantization load_channel(Input scales, Input offsets, uint channel) {
  const Quantization loaded = {load_float(scales, F32, channel), load_int(offsets, S32, channel)};
  return loaded;
}

// The channel is `next` from lane `lanes_left` on.
INLINE Packet convert_across(Packet packet, Quantization from, Quantization first, Quantization next, uint lanes_left) {
  Packet result = {{0}};
  EACH_LANE(lane) {
    const bool in_first = lane == 0 || lane < lanes_left;
    const Quantization channel = {in_first ? first.scale : next.scale, in_first ? first.offset : next.offset};
    put_bits(&result, TO, lane, convert_lane(packet, lane, from, channel));
  }
  return result;
}

// A scale and an offset for each channel, where a channel is rows of at least WIDTH consecutive elements. A packet then
// has at most two channels.
kernel void per_row(INPUT(x), OUTPUT(y), PacketGrid grid, Quantization from, INPUT(scales), INPUT(offsets),
                    Divisor length, Divisor channels) {
  OPEN(x);
  OPEN(y);
  OPEN(scales);
  OPEN(offsets);
  Packet packets[PACKETS];
  load_dense(packets, x, FROM, grid);
  Quantization first[PACKETS];
  Quantization next[PACKETS];
  EACH_PACKET(p) {
    const uint channel = modulo(quotient(packet_start(grid, p), length), channels);
    first[p] = load_channel(scales, offsets, channel);
    next[p] = load_channel(scales, offsets, channel + 1 < channels.value ? channel + 1 : 0);
  }
  EACH_PACKET(p) {
    const uint lanes_left = length.value - modulo(packet_start(grid, p), length);
    // With one channel, the lanes share most of the work of a division. With short rows, a warp would take both ways.
    store_dense(y, TO, grid, p,
                lanes_left >= WIDTH && length.value > 64 * WIDTH
                    ? convert_across(packets[p], from, first[p], first[p], WIDTH)
                    : convert_across(packets[p], from, first[p], next[p], lanes_left));
  }
}

#if WIDTH <= 4  // The scales of a packet's lanes must fit in one packet themselves.
// The same for any layout of the channels.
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
    if (needs_reload(channels, grid, p)) {
      const Source source = locate(channels, grid, p);
      scale = load_broadcast(scales, F32, channels, source, grid);
      offset = load_broadcast(offsets, S32, channels, source, grid);
    }
    Packet result = {{0}};
    EACH_LANE(lane) {
      const Quantization channel = {float_at(scale, F32, lane), int_at(offset, S32, lane)};
      put_bits(&result, TO, lane, convert_lane(packets[p], lane, from, channel));
    }
    store_dense(y, TO, grid, p, result);
  }
}
#endif
