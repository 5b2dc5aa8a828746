#include "opencl/element_types.h"

#include <fmt/core.h>
#include <opsweep/error.h>

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <span>

#include "core/check.h"

namespace opsweep::opencl {
namespace {

std::size_t position_among(std::span<const DataType> listed, DataType type) {
  const auto found = std::ranges::find(listed, type);
  if (found == listed.end()) {
    throw Unsupported(fmt::format("the OpenCL kernels do not take {} here (use {})", name_of(type),
                                  comma_list(listed, [](DataType each) { return name_of(each); })));
  }
  return static_cast<std::size_t>(found - listed.begin());
}

}  // namespace

std::size_t kernel_constant(DataType type) { return position_among(kernel_types, type); }

void require_type(DataType type, std::initializer_list<DataType> listed) { position_among(listed, type); }

void require_float(DataType type) { require_type(type, {DataType::f32, DataType::f16, DataType::bf16}); }

DataType integer_of_same_size(DataType type) {
  for (const DataType integer : {DataType::qasymm8, DataType::qasymm16, DataType::s32}) {
    if (size_of(integer) == size_of(type)) return integer;
  }
  throw Unsupported("the OpenCL copy takes elements of 1, 2 or 4 bytes");
}

}  // namespace opsweep::opencl
