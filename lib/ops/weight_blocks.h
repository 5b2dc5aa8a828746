// How kernels see a row of weights that they unpack themselves: as blocks of 32-bit words, each perhaps with one short
// field, a scale, that would break the words' alignment. Packing moves these about, and never decodes them.
#pragma once

#include <opsweep/data_type.h>

namespace opsweep::ops {

/// Unpacking works on this many weights at once.
inline constexpr std::size_t slice_elements = 32;

struct BlockWords {
  std::size_t slices;  ///< In a block. A type without blocks of its own is cut into blocks of one slice.
  std::size_t words;
  std::size_t first_word_byte = 0;
  std::size_t short_bytes = 0;  ///< 0 if it has no such field.
  std::size_t short_byte = 0;

  [[nodiscard]] constexpr std::size_t bytes() const { return 4 * words + short_bytes; }
};

constexpr BlockWords block_words(DataType type) {
  const TypeTraits& traits = traits_of(type);
  if (!is_block_format(type)) return {1, slice_elements / traits.block_elements * traits.block_bytes / 4};
  const std::size_t words = traits.block_bytes / 4;
  const std::size_t short_bytes = traits.block_bytes % 4;
  // The formats of one slice begin with their scale, and q6_k ends with it.
  if (traits.block_elements == slice_elements) return {1, words, short_bytes, short_bytes, 0};
  return {traits.block_elements / slice_elements, words, 0, short_bytes, 4 * words};
}

}  // namespace opsweep::ops
