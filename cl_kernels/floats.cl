// Loads and stores of floats, for kernels that meet tensors of several float types.
#pragma once

#include "packets.cl"
#include "teams.cl"

#define FLOATS_IN_PACKET(type, count) ((count) * SIZE_OF(type) > 16 ? 16 / SIZE_OF(type) : (count))

// `count` elements from `index` on, in as few packets as hold them. Those from `end` on are not read, and are 0.
// `type` and `count` must be compile-time constants.
INLINE void load_floats(float* values, Input data, int type, int count, uint index, uint end) {
  const int width = FLOATS_IN_PACKET(type, count);
  UNROLL for (int first = 0; first < count; first += width) {
    const Packet packet = load_packet(data, type, width, index + first, 0, end);
    UNROLL for (int lane = 0; lane < width; ++lane) values[first + lane] = float_at(packet, type, lane);
  }
}

INLINE void store_floats(const float* values, Output data, int type, int count, uint index, uint end) {
  const int width = FLOATS_IN_PACKET(type, count);
  UNROLL for (int first = 0; first < count; first += width) {
    Packet packet = {{0}};
    UNROLL for (int lane = 0; lane < width; ++lane) put_float(&packet, type, lane, values[first + lane]);
    store_packet(data, type, width, index + first, 0, end, packet);
  }
}

// Here `type` is a kernel's argument. For a tensor that takes little of the time, that spares a program for each type.
INLINE float load_any_float(Input data, int type, uint index) {
  if (type == F32) return load_float(data, F32, index);
  const uint bits = load_bits(data, F16, index);
  return type == F16 ? bits_to_float(bits, F16) : bits_to_float(bits, BF16);
}

INLINE void store_any_float(Output data, int type, uint index, float value) {
  if (type == F32) {
    store_float(data, F32, index, value);
  } else {
    store_bits(data, F16, index, type == F16 ? float_to_bits(value, F16) : float_to_bits(value, BF16));
  }
}

INLINE float float_sum(float a, float b) { return a + b; }
DEFINE_TEAM_REDUCTION(team_float_sum, float, float_sum)
