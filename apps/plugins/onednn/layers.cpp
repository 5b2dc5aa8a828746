// Pooling, products and convolutions. Weights are packed, in the layout that oneDNN picks, before the first run.
#include "onednn/chain.h"

namespace opsweep::plugins::onednn {
namespace {

using Tag = memory::format_tag;

memory::desc nhwc(const opsweep_tensor& tensor) {
  const std::int64_t* shape = tensor.shape;
  return {{shape[0], shape[3], shape[1], shape[2]}, type_of(tensor), Tag::nhwc};
}

/// Top and left, then bottom and right.
std::pair<Dims, Dims> padding_of(const Problem& p) {
  const Dims padding = p.tuple<std::int64_t>("padding");
  return {{padding[0], padding[2]}, {padding[1], padding[3]}};
}

/// What a product and a convolution share: scales, offsets, the bias and the clamp.
struct Stage {
  Stage(const Problem& p, const Dims& bias_shape, int channel_mask) {
    const opsweep_tensor& weights = p.tensor("weights");
    const auto channels = static_cast<std::size_t>(p.output.shape[p.output.rank - 1]);
    const bool scaled = is_8bit(p.output);
    std::vector<float> scales(channels, scaled ? weights.scale : 1);
    if (const auto* own = p.constant<float>("weight_scales")) scales.assign(own, own + channels);

    if (p.has("clamp")) {
      const std::vector<float> bounds = p.tuple<float>("clamp");
      dnnl::post_ops steps;
      steps.append_eltwise(algorithm::eltwise_clip, bounds[0], bounds[1]);
      attributes.set_post_ops(steps);
    }
    Chain::offset(attributes, arguments, DNNL_ARG_SRC, p.input.offset);
    Chain::offset(attributes, arguments, DNNL_ARG_WEIGHTS, weights.offset);
    if (scaled) {
      Chain::scale(attributes, arguments, DNNL_ARG_SRC, p.input.scale);
      Chain::scale(attributes, arguments, DNNL_ARG_DST, p.output.scale);
      Chain::offset(attributes, arguments, DNNL_ARG_DST, p.output.offset);
      attributes.set_scales_mask(DNNL_ARG_WEIGHTS, channel_mask);
      arguments[DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS] =
          Chain::constant(scales, {static_cast<std::int64_t>(channels)});
    }
    if (!p.flag("bias")) return;
    if (!is_8bit(p.input)) {
      bias = dense(bias_shape, type_of(p.tensor("bias")));
      arguments[DNNL_ARG_BIAS] = Chain::packed(p.constant<void>("bias"), bias, bias);
      return;
    }
    // oneDNN adds the bias after scaling, as a real value.
    std::vector<float> values(channels);
    for (std::size_t i = 0; i < channels; ++i)
      values[i] = static_cast<float>(p.constant<std::int32_t>("bias")[i]) * scales[i] * (scaled ? p.input.scale : 1);
    bias = (arguments[DNNL_ARG_BIAS] = Chain::constant(values, bias_shape)).get_desc();
  }

  void add_to(const Problem& p, Chain& chain, const dnnl::primitive& primitive, const auto& chosen,
              const memory::desc& stored_weights) {
    arguments[DNNL_ARG_SRC] = chain.input(0, chosen.src_desc());
    arguments[DNNL_ARG_DST] = chain.output(chosen.dst_desc());
    arguments[DNNL_ARG_WEIGHTS] = Chain::packed(p.constant<void>("weights"), stored_weights, chosen.weights_desc());
    chain.add(primitive, arguments);
  }

  dnnl::primitive_attr attributes;
  Arguments arguments;
  memory::desc bias;
};

}  // namespace

void pool2d(const Problem& p, Chain& chain) {
  dnnl::post_ops steps;
  chain.finish(steps, p.input.scale, -double{p.input.scale} * p.input.offset);
  const auto [before, after] = padding_of(p);
  const algorithm kind = p.text("fn") == "max" ? algorithm::pooling_max : algorithm::pooling_avg_exclude_padding;
  chain.add(dnnl::pooling_forward({Chain::engine(),
                                   inference,
                                   kind,
                                   nhwc(p.input),
                                   nhwc(p.output),
                                   p.tuple<std::int64_t>("stride"),
                                   p.tuple<std::int64_t>("window"),
                                   {0, 0},
                                   before,
                                   after,
                                   attributes_with(steps)}),
            {{DNNL_ARG_SRC, chain.input(0, nhwc(p.input))}, {DNNL_ARG_DST, chain.output(nhwc(p.output))}});
}

void matmul(const Problem& p, Chain& chain) {
  const opsweep_tensor& weights = p.tensor("weights");
  need(is_8bit(p.input) || weights.dtype == p.input.dtype, "this plugin multiplies floats of one type");
  const std::int64_t depth = p.input.shape[p.input.rank - 1];
  const std::int64_t columns = p.output.shape[p.output.rank - 1];
  const std::int64_t batches = weights.elements / depth / columns;
  const std::int64_t rows = p.output.elements / columns / batches;
  need(batches == 1 ||
           (p.input.elements == batches * rows * depth && batches == product(p.output, 0, p.output.rank - 2)),
       "this plugin broadcasts no batch dimensions");
  // One batch is a plain 2-D product.
  const auto batched = [&](Dims shape, std::int64_t first) {
    if (batches > 1) shape.insert(shape.begin(), first);
    return shape;
  };
  const Dims strides = batched(p.flag("transpose_weights") ? Dims{1, depth} : Dims{columns, 1}, depth * columns);
  const memory::desc stored(batched({depth, columns}, batches), type_of(weights), strides);
  Stage stage(p, batched({1, columns}, 1), 1 << (strides.size() - 1));
  const dnnl::matmul::primitive_desc chosen(Chain::engine(), dense(batched({rows, depth}, batches), type_of(p.input)),
                                            {stored.get_dims(), type_of(weights), Tag::any}, stage.bias,
                                            dense(batched({rows, columns}, batches), type_of(p.output)),
                                            stage.attributes);
  stage.add_to(p, chain, dnnl::matmul(chosen), chosen, stored);
}

void conv2d(const Problem& p, Chain& chain) {
  const opsweep_tensor& weights = p.tensor("weights");
  const std::int64_t* kernel = weights.shape;
  const std::int64_t groups = p.integer("groups");
  const memory::desc stored =
      groups == 1
          ? memory::desc({kernel[0], kernel[3], kernel[1], kernel[2]}, type_of(weights), Tag::ohwi)
          : memory::desc({groups, kernel[0] / groups, kernel[3], kernel[1], kernel[2]}, type_of(weights), Tag::gohwi);
  Dims gaps = p.tuple<std::int64_t>("dilation");
  for (std::int64_t& gap : gaps) --gap;
  const auto [before, after] = padding_of(p);
  Stage stage(p, {kernel[0]}, groups == 1 ? 1 : 3);
  const dnnl::convolution_forward::primitive_desc chosen(Chain::engine(), inference, algorithm::convolution_direct,
                                                         nhwc(p.input), {stored.get_dims(), type_of(weights), Tag::any},
                                                         stage.bias, nhwc(p.output), p.tuple<std::int64_t>("stride"),
                                                         gaps, before, after, stage.attributes);
  stage.add_to(p, chain, dnnl::convolution_forward(chosen), chosen, stored);
}

}  // namespace opsweep::plugins::onednn
