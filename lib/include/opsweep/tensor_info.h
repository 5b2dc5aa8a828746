#pragma once

#include <opsweep/export.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace opsweep {

enum class DataType { f32, f16, s32, qasymm8, qasymm8_signed, qasymm16, qsymm16 };

constexpr std::array<std::string_view, 7> choice_names(DataType /*tag*/) {
  return {"f32", "f16", "s32", "qasymm8", "qasymm8_signed", "qasymm16", "qsymm16"};
}

/// The name of a data type, or of any other choice that an operator takes.
template <class Choice>
constexpr std::string_view name_of(Choice choice) {
  return choice_names(choice).at(static_cast<std::size_t>(choice));
}

constexpr bool is_float(DataType type) { return type == DataType::f32 || type == DataType::f16; }
constexpr bool is_quantized(DataType type) { return !is_float(type) && type != DataType::s32; }

constexpr std::size_t size_of(DataType type) {
  if (type == DataType::f32 || type == DataType::s32) return 4;
  return type == DataType::qasymm8 || type == DataType::qasymm8_signed ? 1 : 2;
}

struct CodeRange {
  std::int32_t lowest;
  std::int32_t highest;
};

/// What an integer or quantized type can store.
constexpr CodeRange code_range(DataType type) {
  switch (type) {
    case DataType::qasymm8: return {0, UINT8_MAX};
    case DataType::qasymm8_signed: return {INT8_MIN, INT8_MAX};
    case DataType::qasymm16: return {0, UINT16_MAX};
    case DataType::qsymm16: return {INT16_MIN, INT16_MAX};
    default: return {INT32_MIN, INT32_MAX};
  }
}

/// real = (code - offset) * scale
struct Quantization {
  float scale = 1;
  std::int32_t offset = 0;
  bool operator==(const Quantization&) const = default;
};

/// Row-major, as in NumPy. No dimensions is a scalar.
using Shape = std::vector<std::int64_t>;
inline constexpr std::size_t max_rank = 8;

struct OPSWEEP_API TensorInfo {
  Shape shape{};
  DataType dtype = DataType::f32;
  Quantization qinfo{};  ///< Read for quantized types only.

  [[nodiscard]] std::size_t elements() const;
  [[nodiscard]] std::size_t bytes() const { return elements() * size_of(dtype); }
  bool operator==(const TensorInfo& other) const;
};

OPSWEEP_API std::string to_string(const Shape& shape);         ///< 8x1000
OPSWEEP_API std::string to_string(const Quantization& qinfo);  ///< 0.5:-10
OPSWEEP_API std::string to_string(const TensorInfo& info);     ///< qasymm8 8x1000 at 0.5:-10

}  // namespace opsweep
