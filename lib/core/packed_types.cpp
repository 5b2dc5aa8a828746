// Reads and writes single elements of the types that have several in a block.
#include "core/block_formats.h"

namespace opsweep::detail {
namespace {

double load_from_block(DataType type, const void* data, std::size_t index) {
  const blocks::Format& format = blocks::format_of(type);
  const std::size_t i = index % traits_of(type).block_elements;
  const auto* block = static_cast<const std::uint8_t*>(data) + index / traits_of(type).block_elements * size_of(type);
  return format.scale(block, i) * format.level(format.code(i).read(block)) - format.minimum(block, i);
}

void store_in_block(DataType type, void* data, std::size_t index, double value) {
  const blocks::Format& format = blocks::format_of(type);
  const std::size_t i = index % traits_of(type).block_elements;
  auto* block = static_cast<std::uint8_t*>(data) + index / traits_of(type).block_elements * size_of(type);
  format.code(i).write(block, format.nearest_code((value + format.minimum(block, i)) / format.scale(block, i)));
}

/// Neighbours share a byte, with the even one in its low half.
blocks::Bits uint4_bits(std::size_t index) { return {index / 2, index % 2 * 4, 4}; }

}  // namespace

#define OPSWEEP_BLOCK_FORMAT(name)                                                      \
  double load_packed(Tag<DataType::name>, const void* data, std::size_t index) {        \
    return load_from_block(DataType::name, data, index);                                \
  }                                                                                     \
  void store_packed(Tag<DataType::name>, void* data, std::size_t index, double value) { \
    store_in_block(DataType::name, data, index, value);                                 \
  }
OPSWEEP_BLOCK_FORMAT(q8_0)
OPSWEEP_BLOCK_FORMAT(q4_0)
OPSWEEP_BLOCK_FORMAT(q5_0)
OPSWEEP_BLOCK_FORMAT(mxfp4)
OPSWEEP_BLOCK_FORMAT(q4_k)
OPSWEEP_BLOCK_FORMAT(q5_k)
OPSWEEP_BLOCK_FORMAT(q6_k)

double load_packed(Tag<DataType::uint4> /*type*/, const void* data, std::size_t index) {
  return uint4_bits(index).read(static_cast<const std::uint8_t*>(data));
}

void store_packed(Tag<DataType::uint4> /*type*/, void* data, std::size_t index, double value) {
  const double code = std::isnan(value) ? 0 : std::clamp(std::rint(value), 0.0, 15.0);
  uint4_bits(index).write(static_cast<std::uint8_t*>(data), static_cast<unsigned>(code));
}

}  // namespace opsweep::detail
