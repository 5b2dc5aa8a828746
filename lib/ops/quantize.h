#pragma once

#include <opsweep/ops/quantize.h>

#include "ops/broadcast.h"
#include "ops/codes.h"

namespace opsweep::ops {

/// A quantize or dequantize problem, as its kernels see it.
struct ConversionTask {
  explicit ConversionTask(const Problem& problem);

  Quantization from{};  ///< 1:0 for floats.
  Quantization to{};
  /// from.scale / to.scale, if one normal float does for the whole tensor. Otherwise each element has its scale.
  std::optional<float> factor{};
  bool per_channel = false;
  Broadcast channels;  ///< Of `scales` and `offsets`.
  /// The whole conversion, from 8 bits to 8 bits at one scale.
  std::optional<ByteTable> table{};
};

}  // namespace opsweep::ops
