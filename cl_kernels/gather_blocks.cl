// gather from a block format, with a slice of 32 weights for each work-item. The build options are those of
// weight_formats.cl.
#include "floats.cl"
#include "gather_source.cl"
#include "weight_formats.cl"

kernel void gather_slices(INPUT(x), OUTPUT(y), INPUT(indices), Gather gather) {
  OPEN(x);
  OPEN(y);
  OPEN(indices);
  if (get_global_id(0) >= gather.items) return;
  const uint source = source_item(gather, indices, get_global_id(0));
  float weights[32] = {0};
  if (source != OUT_OF_RANGE) {
    const Block block = {x + (size_t)(source / SLICES) * (4 * WORDS + SHORT_BYTES)};
    const Slice slice = unpack(block, source % SLICES);
    UNROLL for (int k = 0; k < 32; ++k) weights[k] = weight_in(&slice, k);
  }
  store_floats(weights, y, F32, 32, get_global_id(0) * 32, UINT_MAX);
}
