// The element types. One table says all that there is to know about each.
#pragma once

#include <opsweep/codecs.h>
#include <opsweep/export.h>

#include <array>
#include <string_view>

// ROW(name, traits). New rows go last: plugins and OpenCL kernels know a type by its position.
#define OPSWEEP_DATA_TYPES(ROW)                                                   \
  ROW(f32, floating<Float32Codec>("f4"))                                          \
  ROW(f16, floating<FloatCodec<std::uint16_t, 5>>("f2"))                          \
  ROW(s32, integral<std::int32_t>(TypeKind::integer, "i4"))                       \
  ROW(qasymm8, integral<std::uint8_t>(TypeKind::quantized, "u1"))                 \
  ROW(qasymm8_signed, integral<std::int8_t>(TypeKind::quantized, "i1"))           \
  ROW(qasymm16, integral<std::uint16_t>(TypeKind::quantized, "u2"))               \
  ROW(qsymm16, without_offset(integral<std::int16_t>(TypeKind::quantized, "i2"))) \
  ROW(bf16, floating<FloatCodec<std::uint16_t, 8>>("u2"))                         \
  ROW(f8_e4m3, floating<FloatCodec<std::uint8_t, 4, false>>("u1"))                \
  ROW(f8_e5m2, floating<FloatCodec<std::uint8_t, 5>>("u1"))                       \
  ROW(q8_0, scaled_blocks<DataType::q8_0>(32, 34))                                \
  ROW(q4_0, scaled_blocks<DataType::q4_0>(32, 18))                                \
  ROW(q5_0, scaled_blocks<DataType::q5_0>(32, 22))                                \
  ROW(mxfp4, scaled_blocks<DataType::mxfp4>(32, 17))                              \
  ROW(q4_k, scaled_blocks<DataType::q4_k>(256, 144))                              \
  ROW(q5_k, scaled_blocks<DataType::q5_k>(256, 176))                              \
  ROW(q6_k, scaled_blocks<DataType::q6_k>(256, 210))                              \
  ROW(uint4, packed<DataType::uint4>({.block_elements = 2, .block_bytes = 1, .highest = 15}))

namespace opsweep {

#define OPSWEEP_ROW(name, ...) name,
enum class DataType { OPSWEEP_DATA_TYPES(OPSWEEP_ROW) };
#undef OPSWEEP_ROW

enum class TypeKind {
  floating,
  integer,
  quantized,  ///< Stores codes, which the tensor's Quantization turns into real values.
  /// Each block holds codes and their scales. An element reads as its real value, and is written as the nearest code
  /// under the scales that its block has.
  block_format,
};

/// Elements are stored in blocks, and a tensor's last dimension is a whole number of them. A plain type has one
/// element in a block; a 4-bit type has two in a byte.
struct TypeTraits {
  TypeKind kind = TypeKind::integer;
  std::size_t block_elements = 1;
  std::size_t block_bytes = 0;
  std::size_t alignment = 1;  ///< Bytes.
  double lowest = 0;          ///< With `highest`, the finite values or codes that it stores.
  double highest = 0;
  int precision = 0;     ///< Bits in a float's significand, the leading one included.
  int min_exponent = 0;  ///< A float's smallest normal value is 2 to this power.
  int max_exponent = 0;
  bool takes_offset = false;      ///< Whether its Quantization may have an offset other than 0.
  std::string_view numpy_code{};  ///< What holds it in a .npy file, such as "f4".
  double (*load)(const void* data, std::size_t index) = nullptr;
  void (*store)(void* data, std::size_t index, double value) = nullptr;
};

namespace detail {

template <class Codec>
constexpr TypeTraits floating(std::string_view numpy_code) {
  constexpr std::size_t bytes = (Codec::sign_bit + 1) / 8;
  return {.kind = TypeKind::floating,
          .block_bytes = bytes,
          .alignment = bytes,
          .lowest = -Codec::highest,
          .highest = Codec::highest,
          .precision = Codec::precision,
          .min_exponent = Codec::min_exponent,
          .max_exponent = Codec::max_exponent,
          .numpy_code = numpy_code,
          .load = Codec::load,
          .store = Codec::store};
}

template <class Stored>
constexpr TypeTraits integral(TypeKind kind, std::string_view numpy_code) {
  using Codec = IntegerCodec<Stored>;
  return {.kind = kind,
          .block_bytes = sizeof(Stored),
          .alignment = sizeof(Stored),
          .lowest = Codec::lowest,
          .highest = Codec::highest,
          .takes_offset = kind == TypeKind::quantized,
          .numpy_code = numpy_code,
          .load = Codec::load,
          .store = Codec::store};
}

constexpr TypeTraits without_offset(TypeTraits traits) {
  traits.takes_offset = false;
  return traits;
}

template <DataType Type>
struct Tag {};

// A type with several elements in a block defines its two in a file of its own, under lib/core.
#define OPSWEEP_ROW(name, ...)                                                              \
  OPSWEEP_API double load_packed(Tag<DataType::name>, const void* data, std::size_t index); \
  OPSWEEP_API void store_packed(Tag<DataType::name>, void* data, std::size_t index, double value);
OPSWEEP_DATA_TYPES(OPSWEEP_ROW)
#undef OPSWEEP_ROW

template <DataType Type>
constexpr TypeTraits packed(TypeTraits traits) {
  traits.numpy_code = "u1";
  traits.load = [](const void* data, std::size_t index) { return load_packed(Tag<Type>{}, data, index); };
  traits.store = [](void* data, std::size_t index, double value) { store_packed(Tag<Type>{}, data, index, value); };
  return traits;
}

/// A format of GGUF's. All but mxfp4 have an f16 in a block, which aligns them to two bytes.
template <DataType Type>
constexpr TypeTraits scaled_blocks(std::size_t elements, std::size_t bytes) {
  return packed<Type>(
      {.kind = TypeKind::block_format, .block_elements = elements, .block_bytes = bytes, .alignment = 2 - bytes % 2});
}

#define OPSWEEP_ROW(name, ...) __VA_ARGS__,
inline constexpr std::array type_table{OPSWEEP_DATA_TYPES(OPSWEEP_ROW)};
#undef OPSWEEP_ROW

}  // namespace detail

#define OPSWEEP_ROW(name, ...) DataType::name,
inline constexpr std::array all_data_types{OPSWEEP_DATA_TYPES(OPSWEEP_ROW)};
#undef OPSWEEP_ROW

#define OPSWEEP_ROW(name, ...) #name,
constexpr std::array<std::string_view, all_data_types.size()> choice_names(DataType /*tag*/) {
  return {OPSWEEP_DATA_TYPES(OPSWEEP_ROW)};
}
#undef OPSWEEP_ROW

constexpr const TypeTraits& traits_of(DataType type) { return detail::type_table.at(static_cast<std::size_t>(type)); }

constexpr bool is_float(DataType type) { return traits_of(type).kind == TypeKind::floating; }
constexpr bool is_quantized(DataType type) { return traits_of(type).kind == TypeKind::quantized; }
constexpr bool is_block_format(DataType type) { return traits_of(type).kind == TypeKind::block_format; }

/// The bytes of a block, which for a plain type is one element.
constexpr std::size_t size_of(DataType type) { return traits_of(type).block_bytes; }

struct CodeRange {
  std::int32_t lowest;
  std::int32_t highest;
};

/// What an integer or quantized type can store. A float has no codes, and gives the range of s32.
constexpr CodeRange code_range(DataType type) {
  const TypeTraits& traits = traits_of(is_float(type) ? DataType::s32 : type);
  return {static_cast<std::int32_t>(traits.lowest), static_cast<std::int32_t>(traits.highest)};
}

}  // namespace opsweep
