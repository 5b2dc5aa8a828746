// What attention's kernels share. `AttentionTask` in lib/ops/attention.h defines the terms and most fields.
//
// Where a tile's keys are split among work-groups, each leaves a partial result for each row: the sums of its values
// times their weights, then the peak that those weights are relative to, then their total.
#pragma once

#include "floats.cl"

// `Causal` in opsweep/ops/attention.h has the same order.
enum { NOT_CAUSAL, CAUSAL_LAST, CAUSAL_FIRST };

typedef struct {
  uint key_heads, group, queries, keys, depth, value_depth;
  uint query_type;  // Also of the mask and the output.
  uint causal, window, has_mask, has_lengths;
  float scale, softcap;
  uint key_strides[3], value_strides[3], mask_strides[4];
  uint splits;
  uint passes;  // Work-groups that share out the elements of a value, on a device whose groups are too small for them.
} Attention;
CHECK_HOST_SIZE(Attention);

// A peak starts at -FLT_MAX and not at -infinity, so that the difference is never inf - inf.
INLINE float weight_under(float logit, float peak) { return quick_exp2((logit - peak) * M_LOG2E_F); }

// With a total of 0, no key had any weight. The sum is then 0, or NaN from a value that is.
INLINE float weighted_mean(float sum, float total) { return total == 0 ? sum : sum / total; }

INLINE size_t partial_at(Attention task, uint line, uint split) {
  return ((size_t)line * task.splits + split) * (task.value_depth + 2);
}
