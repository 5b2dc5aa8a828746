#pragma once

#include <opsweep/data_type.h>
#include <opsweep/export.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace opsweep {

/// The name of a data type, or of any other choice that an operator takes.
template <class Choice>
constexpr std::string_view name_of(Choice choice) {
  return choice_names(choice).at(static_cast<std::size_t>(choice));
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

/// For each dimension, the elements from one index to the next. Empty stands for a dense, row-major layout.
using Strides = std::vector<std::int64_t>;

struct OPSWEEP_API TensorInfo {
  Shape shape{};
  DataType dtype = DataType::f32;
  Quantization qinfo{};  ///< Read for quantized types only.

  [[nodiscard]] std::size_t elements() const;
  [[nodiscard]] std::size_t bytes() const { return elements() / traits_of(dtype).block_elements * size_of(dtype); }
  bool operator==(const TensorInfo& other) const;
};

OPSWEEP_API Strides dense_strides(const Shape& shape);

/// The bytes from a tensor's first element to the end of its last, gaps included.
OPSWEEP_API std::size_t extent_bytes(const TensorInfo& info, const Strides& strides);

OPSWEEP_API std::string to_string(const Shape& shape);         ///< 8x1000
OPSWEEP_API std::string to_string(const Quantization& qinfo);  ///< 0.5:-10
OPSWEEP_API std::string to_string(const TensorInfo& info);     ///< qasymm8 8x1000 at 0.5:-10

}  // namespace opsweep
