#include "harness/cases/view.h"

#include "core/strides.h"

namespace opsweep {

Strides strides_under(View view, const TensorInfo& tensor) {
  const std::size_t rank = tensor.shape.size();
  const auto block = static_cast<std::int64_t>(traits_of(tensor.dtype).block_elements);
  if (view == View::dense || rank < 2 || (view == View::transposed && block > 1)) return {};
  Shape stored = tensor.shape;
  if (view == View::transposed) {
    std::swap(stored[rank - 1], stored[rank - 2]);
  } else {
    // Rows that were aligned for vectors stay so, since a kernel's fast path must heed strides too.
    stored[rank - 1] += block > 1 ? block : stored[rank - 1] % 8 == 0 ? 8 : 3;
    stored[rank - 2] += 2;
  }
  Strides strides = dense_strides(stored);
  if (view == View::transposed) std::swap(strides[rank - 1], strides[rank - 2]);
  return unless_dense(tensor.shape, strides);
}

}  // namespace opsweep
