// Merges the partial results of attention.cl, as the online softmax merges blocks. A work-item has one output element.
#include "attention_task.cl"

kernel void merge_splits(OUTPUT(y), Attention task, global const float* partials, uint count) {
  OPEN(y);
  const uint index = get_global_id(0);
  if (index >= count) return;
  const uint line = index / task.value_depth;
  float peak = -FLT_MAX;
  UNROLL_LOADS for (uint split = 0; split < task.splits; ++split) peak =
      fmax(peak, partials[partial_at(task, line, split) + task.value_depth]);
  float sum = 0;
  float total = 0;
  UNROLL_LOADS for (uint split = 0; split < task.splits; ++split) {
    global const float* partial = partials + partial_at(task, line, split);
    const float shrink = weight_under(partial[task.value_depth], peak);
    sum += shrink * partial[index % task.value_depth];
    total += shrink * partial[task.value_depth + 1];
  }
  store_any_float(y, task.query_type, index, weighted_mean(sum, total));
}
