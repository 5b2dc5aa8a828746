// matmul and conv2d as their kernels see them. A matrix is an image one pixel wide, under a 1x1 window.
#pragma once

#include <opsweep/ops/conv2d.h>
#include <opsweep/ops/matmul.h>

#include "ops/definition.h"

namespace opsweep::ops {

/// How windows step along one side of an image.
struct Side {
  std::size_t in = 1;
  std::size_t out = 1;
  std::size_t taps = 1;
  std::size_t stride = 1;
  std::size_t dilation = 1;
  std::size_t before = 0;
  std::size_t after = 0;

  [[nodiscard]] std::size_t padded() const { return before + in + after; }
  [[nodiscard]] bool pointwise() const { return taps == 1 && stride == 1 && padded() == in; }
  /// The pixels that so many neighbouring windows span.
  [[nodiscard]] std::size_t reach(std::size_t windows) const {
    return (windows - 1) * stride + (taps - 1) * dilation + 1;
  }
};

/// What the output stage needs of one output channel. A float bias is held as the bits of an f32.
struct ChannelStage {
  std::int32_t bias = 0;
  std::int32_t multiplier = 0;
  std::int32_t shift = 0;
};

struct ProductTask {
  explicit ProductTask(const Problem& problem);

  std::size_t images = 1;
  Side y{};
  Side x{};
  std::size_t groups = 1;
  std::size_t group_inputs = 1;
  std::size_t group_outputs = 1;
  std::size_t weight_sets = 1;  ///< 1, or one for each image.
  bool depth_major = false;     ///< The weights are stored [depth, columns].

  TensorInfo input;
  TensorInfo weights;
  TensorInfo output;
  std::size_t bias_input = 0;     ///< Its place among the inputs; 0 if there is none.
  std::size_t scales_input = 0;   ///< Likewise.
  std::size_t offsets_input = 0;  ///< Likewise.
  DataType bias_type = DataType::f32;
  std::size_t scale_group = 0;  ///< The weights of uint4 that share a scale.
  Rounding rounding = Rounding::double_rounding;
  std::array<float, 2> clamp{};
  CodeRange code_clamp{};

  [[nodiscard]] bool quantized() const { return is_quantized(input.dtype); }
  /// Whether the input is floats, and the weights are codes with scales.
  [[nodiscard]] bool has_scaled_weights() const { return !quantized() && !is_float(weights.dtype); }
  [[nodiscard]] bool depthwise() const { return groups > 1 && group_inputs == 1 && group_outputs == 1; }
  [[nodiscard]] bool pointwise() const { return y.pointwise() && x.pointwise(); }
  /// The pixels that meet one set of weights.
  [[nodiscard]] std::size_t rows() const { return images / weight_sets * y.out * x.out; }
  [[nodiscard]] std::size_t taps() const { return y.taps * x.taps; }
  [[nodiscard]] std::size_t depth() const { return taps() * group_inputs; }
  [[nodiscard]] std::size_t in_channels() const { return groups * group_inputs; }
  [[nodiscard]] std::size_t out_channels() const { return groups * group_outputs; }

  /// Whether a byte can stand for the padding: there is none, or real 0 has a code.
  [[nodiscard]] bool pads_with_a_code() const;

  /// The most that a sum of codes can reach, whatever the data.
  [[nodiscard]] double largest_sum() const;

  /// Adding a bias to a sum of codes saturates, so a sum may start from it only if the two stay within `limit`.
  [[nodiscard]] bool bias_fits(const ChannelStage& stage, double limit) const;

  /// The `depth` weights of an output channel, in the order [tap, input]: a float's stored bits, or a code less the
  /// offset.
  void read_weights(const void* data, std::size_t set, std::size_t channel, std::int32_t* to) const;

  /// `data` has the host address of each input.
  [[nodiscard]] ChannelStage channel_stage(std::span<const void* const> data, std::size_t channel) const;
};

/// The largest |code - offset| of a quantized tensor.
std::int64_t largest_distance(const TensorInfo& tensor);

/// How many activations share a scale, if the caller allows a kernel to quantize them to int8 in whole slices of 32;
/// otherwise 0.
std::size_t int8_activation_block(const Problem& problem);

/// Whether `prepare` was given every input but the first.
bool has_constant_weights(const Problem& problem);

}  // namespace opsweep::ops
