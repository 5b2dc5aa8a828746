// gather from a block format, with a slice of 32 weights for each work-item. The build options are those of
// weight_formats.cl.
#include "floats.cl"
#include "gather_source.cl"
#include "weight_formats.cl"

// A slice is eight packets of floats. In local memory it has a spare one, which avoids bank conflicts.
#define PITCH 9

// The slices pass through `slices`, which has room for one of each work-item, so that the stores coalesce.
kernel void gather_slices(INPUT(x), OUTPUT(y), INPUT(indices), Gather gather, local float4* slices) {
  OPEN(x);
  OPEN(y);
  OPEN(indices);
  const uint item = get_local_id(0);
  const uint source = get_global_id(0) < gather.items ? source_item(gather, indices, get_global_id(0)) : OUT_OF_RANGE;
  float weights[32] = {0};
  if (source != OUT_OF_RANGE) {
    const Block block = {x + (size_t)(source / SLICES) * (4 * WORDS + SHORT_BYTES)};
    const Slice slice = unpack(block, source % SLICES);
    UNROLL for (int k = 0; k < 32; ++k) weights[k] = weight_in(&slice, k);
  }
  UNROLL for (int p = 0; p < 8; ++p) slices[item * PITCH + p] =
      (float4)(weights[4 * p], weights[4 * p + 1], weights[4 * p + 2], weights[4 * p + 3]);
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint first = ((uint)get_global_id(0) - item) * 32;
  UNROLL for (int turn = 0; turn < 8; ++turn) {
    const uint p = turn * (uint)get_local_size(0) + item;
    store_packet(y, F32, 4, first + 4 * p, 0, gather.items * 32, packet_of(as_uint4(slices[p / 8 * PITCH + p % 8])));
  }
}
