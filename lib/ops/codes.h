// Codes worked out on the host, for kernels' tables and arguments.
#pragma once

#include <opsweep/element.h>

#include <algorithm>

namespace opsweep::ops {

/// Halves to even before the offset is added; saturated. NaN is real 0.
inline std::int32_t nearest_code(double real, const TensorInfo& tensor) {
  const CodeRange range = code_range(tensor.dtype);
  const double steps = std::isnan(real) ? 0 : std::rint(real / tensor.qinfo.scale);
  return static_cast<std::int32_t>(std::clamp<double>(steps + tensor.qinfo.offset, range.lowest, range.highest));
}

/// An 8-bit output's byte for each byte of an 8-bit input.
using ByteTable = std::array<std::uint8_t, 256>;

template <class Function>
ByteTable tabulate(const TensorInfo& input, const TensorInfo& output, Function function) {
  ByteTable table{};
  const CodeRange range = code_range(input.dtype);
  for (std::int32_t code = range.lowest; code <= range.highest; ++code) {
    const double x = (code - input.qinfo.offset) * double{input.qinfo.scale};
    table[static_cast<std::uint8_t>(code)] = static_cast<std::uint8_t>(nearest_code(function(x), output));
  }
  return table;
}

}  // namespace opsweep::ops
