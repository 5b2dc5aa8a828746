// Single elements of a host tensor as doubles, which hold every type exactly.
// A quantized element is its code.
#pragma once

#include <opsweep/tensor_info.h>

#include <bit>
#include <cmath>
#include <cstdint>

namespace opsweep {

inline double half_to_double(std::uint16_t bits) {
  const std::uint64_t exponent = (bits >> 10U) & 31U;
  const std::uint64_t fraction = bits & 1023U;
  const std::uint64_t widened = exponent == 31 ? 2047 : exponent + 1023 - 15;
  const double magnitude =
      exponent == 0 ? static_cast<double>(fraction) * 0x1p-24 : std::bit_cast<double>(widened << 52U | fraction << 42U);
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(magnitude) | (bits & 0x8000ULL) << 48U);
}

/// To nearest, halves to even.
inline std::uint16_t double_to_half(double value) {
  const std::uint64_t sign = std::signbit(value) ? 0x8000U : 0U;
  const double magnitude = std::abs(value);
  if (!(magnitude < 65520)) return static_cast<std::uint16_t>(sign | (std::isnan(value) ? 0x7E00U : 0x7C00U));
  // Adding 2^(exponent + 42) rounds at half precision, and leaves the significand in the low bits.
  const std::uint64_t exponent = std::bit_cast<std::uint64_t>(magnitude < 0x1p-14 ? 0x1p-14 : magnitude) >> 52U;
  const auto rounded = std::bit_cast<std::uint64_t>(magnitude + std::bit_cast<double>((exponent + 42) << 52U));
  return static_cast<std::uint16_t>(sign | (((exponent - 1023 + 14) << 10U) + (rounded & 0xFFFU)));
}

inline double load_element(DataType type, const void* data, std::size_t index) {
  switch (type) {
    case DataType::f32: return static_cast<const float*>(data)[index];
    case DataType::f16: return half_to_double(static_cast<const std::uint16_t*>(data)[index]);
    case DataType::s32: return static_cast<const std::int32_t*>(data)[index];
    case DataType::qasymm8: return static_cast<const std::uint8_t*>(data)[index];
    case DataType::qasymm8_signed: return static_cast<const std::int8_t*>(data)[index];
    case DataType::qasymm16: return static_cast<const std::uint16_t*>(data)[index];
    case DataType::qsymm16: break;
  }
  return static_cast<const std::int16_t*>(data)[index];
}

/// Rounds to nearest, halves to even. Integer types saturate, and store NaN as 0.
inline void store_element(DataType type, void* data, std::size_t index, double value) {
  if (type == DataType::f32) {
    static_cast<float*>(data)[index] = static_cast<float>(value);
    return;
  }
  if (type == DataType::f16) {
    static_cast<std::uint16_t*>(data)[index] = double_to_half(value);
    return;
  }
  const CodeRange range = code_range(type);
  std::int32_t code = value < 0 ? range.lowest : range.highest;
  if (value >= range.lowest && value <= range.highest) code = static_cast<std::int32_t>(std::rint(value));
  if (std::isnan(value)) code = 0;
  switch (size_of(type)) {
    case 1: static_cast<std::uint8_t*>(data)[index] = static_cast<std::uint8_t>(code); break;
    case 2: static_cast<std::uint16_t*>(data)[index] = static_cast<std::uint16_t>(code); break;
    default: static_cast<std::int32_t*>(data)[index] = code;
  }
}

}  // namespace opsweep
