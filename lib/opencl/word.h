// Narrows sizes for the structs that kernels take. That is safe, because the backend refuses tensors of 2^31 elements
// or more.
#pragma once

#include <cstddef>
#include <cstdint>

namespace opsweep::opencl {

constexpr std::uint32_t word(std::size_t value) { return static_cast<std::uint32_t>(value); }
constexpr std::int32_t signed_word(std::size_t value) { return static_cast<std::int32_t>(value); }

}  // namespace opsweep::opencl
