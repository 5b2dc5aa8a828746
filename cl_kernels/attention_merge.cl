// Merges the partial results of attention. A work-group has `across` output elements, and a team for each, whose
// members share out the splits.
#include "attention_task.cl"

// Each is a sum, its peak and its total. They merge as the online softmax merges blocks.
INLINE float3 merged(float3 a, float3 b) {
  const float peak = fmax(a.y, b.y);
  const float3 both = weight_under(a.y, peak) * a + weight_under(b.y, peak) * b;
  return (float3)(both.x, peak, both.z);
}

// One output element, over a member's share of the splits, which it loads eight at a time.
INLINE float3 merge_share(Attention task, global const float* partials, uint line, uint column, uint member,
                          uint team) {
  float3 own = (float3)(0, -FLT_MAX, 0);
  NO_UNROLL for (uint first = member; first < task.splits; first += 8 * team) {
    float3 found[8];
    UNROLL for (int i = 0; i < 8; ++i) {
      global const float* partial = partials + partial_at(task, line, min(first + i * team, task.splits - 1));
      found[i] = (float3)(partial[column], vload2(0, partial + task.value_depth));
    }
    UNROLL for (int i = 0; i < 8; ++i) own = first + i * team < task.splits ? merged(own, found[i]) : own;
  }
  return own;
}

// `scratch` has an entry for each work-item.
kernel void merge_splits(OUTPUT(y), Attention task, global const float* partials, uint count, uint across,
                         local float3* scratch) {
  OPEN(y);
  const uint item = get_local_id(0);
  const uint team = (uint)get_local_size(0) / across;
  const uint index = (uint)get_group_id(0) * across + item % across;
  const uint line = min(index, count - 1) / task.value_depth;
  float3 own = merge_share(task, partials, line, index % task.value_depth, item / across, team);
  scratch[item] = own;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item >= across || index >= count) return;
  UNROLL_LOADS for (uint member = 1; member < team; ++member) own = merged(own, scratch[member * across + item]);
  store_any_float(y, task.query_type, index, weighted_mean(own.x, own.z));
}
