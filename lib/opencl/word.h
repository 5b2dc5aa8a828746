#pragma once

#include <cstddef>
#include <cstdint>

namespace opsweep::opencl {

/// A size in a struct that a kernel takes. It fits, since tensors too large for 32-bit indices are refused.
constexpr std::uint32_t word(std::size_t value) { return static_cast<std::uint32_t>(value); }

}  // namespace opsweep::opencl
