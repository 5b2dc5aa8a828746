#pragma once

#include <opsweep/tensor_info.h>

namespace opsweep {

/// A negative axis counts from the end. One that is out of range gives the rank or more.
inline std::size_t axis_index(std::int64_t axis, const Shape& shape) {
  return static_cast<std::size_t>(axis) + (axis < 0 ? shape.size() : 0);
}

}  // namespace opsweep
