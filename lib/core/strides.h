// Walks the memory of a tensor that has strides.
#pragma once

#include <opsweep/tensor_info.h>

#include <algorithm>

namespace opsweep {

/// Gives no strides if they are those of a dense tensor. The stride of a dimension of size 1 is never used.
inline Strides unless_dense(const Shape& shape, const Strides& strides) {
  const Strides dense = dense_strides(shape);
  for (std::size_t d = 0; d < strides.size(); ++d) {
    if (shape[d] > 1 && strides[d] != dense[d]) return strides;
  }
  return {};
}

/// Calls `visit(dense offset, strided offset, bytes)` for each run of elements that are neighbours in both layouts.
/// `strides` is not empty, and the offsets are in bytes.
template <class Visit>
void for_each_run(const TensorInfo& info, const Strides& strides, Visit visit) {
  const bool whole_rows = strides.back() == 1;
  const std::size_t outer_rank = strides.size() - (whole_rows ? 1 : 0);
  const std::size_t run = TensorInfo{{whole_rows ? info.shape.back() : 1}, info.dtype}.bytes();
  const TypeTraits& traits = traits_of(info.dtype);
  std::array<std::int64_t, max_rank> index{};
  std::int64_t element = 0;
  for (std::size_t dense = 0, end = info.bytes(); dense < end; dense += run) {
    visit(dense, static_cast<std::size_t>(element) / traits.block_elements * traits.block_bytes, run);
    for (std::size_t d = outer_rank; d-- > 0;) {
      element += strides[d];
      if (++index[d] < info.shape[d]) break;
      element -= index[d] * strides[d];
      index[d] = 0;
    }
  }
}

}  // namespace opsweep
