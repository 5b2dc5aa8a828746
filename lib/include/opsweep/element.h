// Single elements of a host tensor as doubles, which hold every type exactly.
// A quantized element is its code.
#pragma once

#include <opsweep/error.h>
#include <opsweep/tensor_info.h>

#include <bit>
#include <cmath>
#include <cstdint>

namespace opsweep {

inline double half_to_double(std::uint16_t bits) { return detail::FloatCodec<std::uint16_t, 5>::decode(bits); }

/// To nearest, halves to even.
inline std::uint16_t double_to_half(double value) { return detail::FloatCodec<std::uint16_t, 5>::encode(value); }

// References call these for every element. With a case for each type, the codecs are inlined.

inline double load_element(DataType type, const void* data, std::size_t index) {
#define OPSWEEP_ROW(name, ...) \
  case DataType::name: return traits_of(DataType::name).load(data, index);
  switch (type) { OPSWEEP_DATA_TYPES(OPSWEEP_ROW) }
#undef OPSWEEP_ROW
  throw InvalidArgument("there is no such data type");
}

/// Rounds to nearest, halves to even. Integer types saturate, and store NaN as 0.
inline void store_element(DataType type, void* data, std::size_t index, double value) {
#define OPSWEEP_ROW(name, ...) \
  case DataType::name: return traits_of(DataType::name).store(data, index, value);
  switch (type) { OPSWEEP_DATA_TYPES(OPSWEEP_ROW) }
#undef OPSWEEP_ROW
  throw InvalidArgument("there is no such data type");
}

/// The value or code of `type` that is nearest to `value`. The type has one element in a block.
inline double rounded_to(DataType type, double value) {
  alignas(double) std::array<std::byte, sizeof(double)> stored{};
  store_element(type, stored.data(), 0, value);
  return load_element(type, stored.data(), 0);
}

}  // namespace opsweep
