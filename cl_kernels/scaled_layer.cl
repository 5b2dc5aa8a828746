// What the kernels of a matmul share whose input is floats, and whose weights are codes with scales or floats of
// another type. Those for tensor cores also take two floats of one type.
//
//   slice  32 positions along the depth
//   panel  neighbouring columns whose weights are interleaved, so that neighbouring work-items read neighbouring bytes
//   group  of uint4 and int8: the weights that share a scale
#pragma once

#include "floats.cl"

typedef struct {
  uint sets, rows, depth, columns;  // `rows` counts those of one set of weights.
  uint slices, panels;              // Along the depth, and in a set.
  uint groups, group_shift;         // Along the depth. A weight's position, shifted right, is its group.
  uint input_type, output_type;
  uint has_bias, bias_type;
  float low, high;
} ScaledLayer;
CHECK_HOST_SIZE(ScaledLayer);

// One row's slice of activations as int8. The real value of a code is `step` times it.
typedef struct {
  uint4 codes[2];
  float2 half_sums;  // Of the codes of each 16.
  float sum, step;
} QuantizedSlice;
CHECK_HOST_SIZE(QuantizedSlice);
