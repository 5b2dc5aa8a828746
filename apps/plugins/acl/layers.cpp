// The operators of a network's layers.
#include "acl/layer.h"

namespace opsweep::plugins::acl {
namespace {

ac::ActivationLayerInfo clamp_of(const Problem& p) {
  if (!p.has("clamp")) return {};
  const std::vector<float> bounds = p.tuple<float>("clamp");
  using enum ac::ActivationLayerInfo::ActivationFunction;
  if (bounds[0] == 0 && std::isinf(bounds[1])) return {RELU};
  need(std::isfinite(bounds[0]) && std::isfinite(bounds[1]), "ACL fuses a relu or two finite bounds");
  return {LU_BOUNDED_RELU, bounds[1], bounds[0]};
}

ac::PadStrideInfo geometry_of(const Problem& p) {
  const auto stride = p.tuple<unsigned>("stride");
  const auto padding = p.tuple<unsigned>("padding");
  return {stride[1], stride[0], padding[2], padding[3], padding[0], padding[1], ac::DimensionRoundingType::FLOOR};
}

void use_weight_scales(const Problem& p, ac::Tensor& weights) {
  const auto* scales = p.constant<float>("weight_scales");
  if (scales == nullptr) return;
  need(p.tensor("weights").dtype == OPSWEEP_QASYMM8_SIGNED && p.tensor("weights").offset == 0,
       "ACL's per-channel weights are symmetric");
  weights.info()->set_data_type(ac::DataType::QSYMM8_PER_CHANNEL);
  weights.info()->set_quantization_info(std::vector<float>(scales, scales + p.tensor("weight_scales").elements));
}

/// A matrix of weights, stored the other way round.
std::vector<char> transposed(const Problem& p, std::int64_t rows) {
  const opsweep_tensor& weights = p.tensor("weights");
  return p.transposed_weights(rows, weights.elements / rows, is_floating(weights) ? 4 : 1);
}

}  // namespace

void binary(const Problem& p, Layer& layer) {
  need(!p.has("clamp"), "ACL's NEON arithmetic fuses no clamp");
  ac::Tensor* a = layer.input("input");
  ac::Tensor* b = layer.input("other");
  constexpr auto saturate = ac::ConvertPolicy::SATURATE;
  if (p.text("fn") == "add") layer.configure<ac::NEArithmeticAddition>(a, b, layer.output(), saturate);
  if (p.text("fn") == "sub") layer.configure<ac::NEArithmeticSubtraction>(a, b, layer.output(), saturate);
  if (p.text("fn") == "mul")
    layer.configure<ac::NEPixelWiseMultiplication>(a, b, layer.output(), 1.0F, saturate, ac::RoundingPolicy::TO_ZERO);
}

void pool2d(const Problem& p, Layer& layer) {
  need(!p.has("clamp"), "ACL's pooling fuses no clamp");
  layer.layout = ac::DataLayout::NHWC;
  const auto window = p.tuple<std::size_t>("window");
  const ac::PoolingType kind = p.text("fn") == "max" ? ac::PoolingType::MAX : ac::PoolingType::AVG;
  layer.configure<ac::NEPoolingLayer>(layer.input("input"), layer.output(),
                                      ac::PoolingLayerInfo(kind, ac::Size2D(window[1], window[0]), layer.layout,
                                                           geometry_of(p), /*exclude_padding=*/true));
}

/// As a 1x1 convolution, which reaches the same GEMM as a fully connected layer and takes per-channel scales too.
void matmul(const Problem& p, Layer& layer) {
  need(p.tensor("weights").rank == 2 && p.output.dtype != OPSWEEP_S32,
       "this plugin has the unbatched product with its output stage");
  need(p.flag("per_channel") || p.tensor("weights").dtype == p.input.dtype, "ACL mixes types per channel only");
  const std::int64_t depth = p.input.shape[p.input.rank - 1];
  const std::int64_t columns = p.output.shape[p.output.rank - 1];
  const std::int64_t rows = p.input.elements / depth;
  layer.layout = ac::DataLayout::NHWC;
  const std::vector<char> by_column = transposed(p, depth);
  ac::Tensor* weights =
      layer.constant("weights", {columns, 1, 1, depth}, p.flag("transpose_weights") ? nullptr : by_column.data());
  use_weight_scales(p, *weights);
  layer.configure<ac::NEGEMMConvolutionLayer>(layer.input("input", {rows, depth}), weights, layer.constant("bias"),
                                              layer.output({rows, columns}), ac::PadStrideInfo(), ac::WeightsInfo(),
                                              ac::Size2D(1, 1), clamp_of(p));
}

void conv2d(const Problem& p, Layer& layer) {
  layer.layout = ac::DataLayout::NHWC;
  const std::int64_t* kernel = p.tensor("weights").shape;
  const auto dilation = p.tuple<std::size_t>("dilation");
  const ac::Size2D gaps(dilation[1], dilation[0]);
  if (p.integer("groups") == 1) {
    ac::Tensor* weights = layer.constant("weights");
    use_weight_scales(p, *weights);
    layer.configure<ac::NEConvolutionLayer>(layer.input("input"), weights, layer.constant("bias"), layer.output(),
                                            geometry_of(p), ac::WeightsInfo(), gaps, clamp_of(p));
    return;
  }
  need(kernel[3] == 1, "ACL's NEON convolution has no groups other than depthwise");
  const std::vector<char> channels_last = transposed(p, kernel[0]);
  ac::Tensor* weights = layer.constant("weights", {kernel[1], kernel[2], kernel[0]}, channels_last.data());
  use_weight_scales(p, *weights);
  layer.configure<ac::NEDepthwiseConvolutionLayer>(
      layer.input("input"), weights, layer.constant("bias"), layer.output(), geometry_of(p),
      static_cast<unsigned>(kernel[0] / p.input.shape[3]), clamp_of(p), gaps);
}

}  // namespace opsweep::plugins::acl
