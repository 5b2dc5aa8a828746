// The operators of a network's layers.
#include "xnnpack/2022/operator.h"

namespace opsweep::plugins::xnn {
namespace {

using Sizes = std::vector<std::size_t>;

Runner broadcasting(const Problem& p, auto create, auto setup, auto... qinfo) {
  const auto [low, high] = p.clamp();
  const opsweep_tensor& other = p.tensor("other");
  need(p.output.rank <= XNN_MAX_TENSOR_DIMS, "XNNPACK takes up to 6 dimensions");
  const Sizes a(p.input.shape, p.input.shape + p.input.rank);
  const Sizes b(other.shape, other.shape + other.rank);
  xnn_operator_t created = nullptr;
  check(create(qinfo..., low, high, 0, &created));
  return runner(p, created, [=](xnn_operator_t op, const opsweep_call& call, pthreadpool_t pool) {
    return setup(op, a.size(), a.data(), b.size(), b.data(), Pointer{call.inputs[0].data}, Pointer{call.inputs[1].data},
                 Pointer{call.output.data}, pool);
  });
}

/// Calls `layer(create, setup, arguments...)` with the weights, bias and quantization that the type takes.
Runner with_weights(const Problem& p, auto layer, auto f32, auto qs8, auto qu8) {
  const opsweep_tensor& weights = p.tensor("weights");
  const auto [low, high] = p.clamp();
  if (p.input.dtype == OPSWEEP_F32)
    return layer(f32.first, f32.second, p.constant<float>("weights"), p.constant<float>("bias"), low, high);
  need(weights.dtype == p.input.dtype && p.output.dtype == p.input.dtype,
       "XNNPACK takes one type for input, weights and output");
  need(!p.flag("per_channel"), "XNNPACK has per-channel scales for signed codes in a convolution only");
  const auto* bias = p.constant<std::int32_t>("bias");
  if (p.input.dtype == OPSWEEP_QASYMM8) {
    return layer(qu8.first, qu8.second, p.input.offset, p.input.scale, weights.offset, weights.scale,
                 p.constant<std::uint8_t>("weights"), bias, p.output.offset, p.output.scale, low, high);
  }
  need(weights.offset == 0, "XNNPACK's signed weights have offset 0");
  return layer(qs8.first, qs8.second, p.input.offset, p.input.scale, weights.scale, p.constant<std::int8_t>("weights"),
               bias, p.output.offset, p.output.scale, low, high);
}

bool is_per_channel_int8(const Problem& p) {
  const opsweep_tensor& weights = p.tensor("weights");
  const bool all_signed =
      p.input.dtype == OPSWEEP_QASYMM8_SIGNED && weights.dtype == p.input.dtype && p.output.dtype == p.input.dtype;
  return p.flag("per_channel") && all_signed && weights.offset == 0;
}

Runner per_channel_convolution(const Problem& p, auto layer) {
  const auto [low, high] = p.clamp();
  return layer(XNN(convolution2d_nhwc_qc8), p.input.offset, p.input.scale, p.constant<float>("weight_scales"),
               p.constant<std::int8_t>("weights"), p.constant<std::int32_t>("bias"), p.output.offset, p.output.scale,
               low, high);
}

}  // namespace

Runner binary(const Problem& p) {
  const std::string fn = p.text("fn");
  const opsweep_tensor& other = p.tensor("other");
  const auto codes = [&](auto create, auto setup) {
    return broadcasting(p, create, setup, p.input.offset, p.input.scale, other.offset, other.scale, p.output.offset,
                        p.output.scale);
  };
  if (p.input.dtype == OPSWEEP_F32) {
    if (fn == "add") return broadcasting(p, XNN(add_nd_f32));
    return fn == "sub" ? broadcasting(p, XNN(subtract_nd_f32)) : broadcasting(p, XNN(multiply_nd_f32));
  }
  if (p.input.dtype == OPSWEEP_F16) {
    need(fn != "sub", "XNNPACK does not subtract in f16");
    return fn == "add" ? broadcasting(p, XNN(add_nd_f16)) : broadcasting(p, XNN(multiply_nd_f16));
  }
  const bool is_signed = p.input.dtype == OPSWEEP_QASYMM8_SIGNED;
  if (fn == "add") return is_signed ? codes(XNN(add_nd_qs8)) : codes(XNN(add_nd_qu8));
  if (fn == "sub") return is_signed ? codes(XNN(subtract_nd_qs8)) : codes(XNN(subtract_nd_qu8));
  return is_signed ? codes(XNN(multiply_nd_qs8)) : codes(XNN(multiply_nd_qu8));
}

Runner pool2d(const Problem& p) {
  const auto pad = p.tuple<std::uint32_t>("padding");
  const auto window = p.tuple<std::uint32_t>("window");
  const auto stride = p.tuple<std::uint32_t>("stride");
  const std::int64_t* shape = p.input.shape;
  const std::int64_t channels = shape[3];
  const auto [low, high] = p.clamp();
  const auto pool = [&](auto create, auto setup, auto... rest) {
    return make(p, create, setup, std::tuple(shape[0], shape[1], shape[2]), pad[0], pad[3], pad[1], pad[2], window[0],
                window[1], stride[0], stride[1], rest...);
  };
  if (p.text("fn") == "max") {
    const auto largest = [&, low = low, high = high](auto create, auto setup) {
      return pool(create, setup, 1, 1, channels, channels, channels, low, high);
    };
    if (p.input.dtype == OPSWEEP_F32) return largest(XNN(max_pooling2d_nhwc_f32));
    need(is_8bit(p.input) && p.input.scale == p.output.scale && p.input.offset == p.output.offset,
         "XNNPACK's max pooling keeps the quantization");
    return p.input.dtype == OPSWEEP_QASYMM8 ? largest(XNN(max_pooling2d_nhwc_u8)) : largest(XNN(max_pooling2d_nhwc_s8));
  }
  if (p.input.dtype == OPSWEEP_F32)
    return pool(XNN(average_pooling2d_nhwc_f32), channels, channels, channels, low, high);
  need(p.input.dtype == OPSWEEP_QASYMM8 && std::ranges::max(pad) == 0,
       "XNNPACK averages unsigned codes only, and counts their padding");
  return pool(XNN(average_pooling2d_nhwc_qu8), channels, channels, channels, p.input.offset, p.input.scale,
              p.output.offset, p.output.scale, low, high);
}

Runner matmul(const Problem& p) {
  need(p.tensor("weights").rank == 2, "XNNPACK has no batched product");
  const std::int64_t depth = p.input.shape[p.input.rank - 1];
  const std::int64_t columns = p.output.shape[p.output.rank - 1];
  const std::int64_t rows = p.input.elements / depth;
  const bool stored_by_column = p.flag("transpose_weights");
  if (is_per_channel_int8(p) && stored_by_column) {
    // A 1x1 convolution is the same product, and takes per-channel scales.
    return per_channel_convolution(p, [&](auto create, auto setup, auto... rest) {
      return make(p, create, setup, std::tuple(1, 1, rows), 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, depth, columns, depth,
                  columns, rest...);
    });
  }
  const auto layer = [&](auto create, auto setup, auto... rest) {
    const auto create_with_flag = [&](std::uint32_t /*flags*/, xnn_operator_t* created) {
      return create(depth, columns, depth, columns, rest..., stored_by_column ? 0 : XNN_FLAG_TRANSPOSE_WEIGHTS,
                    created);
    };
    return make(p, create_with_flag, setup, std::tuple(rows));
  };
  return with_weights(p, layer, std::make_pair(XNN(fully_connected_nc_f32)),
                      std::make_pair(XNN(fully_connected_nc_qs8)), std::make_pair(XNN(fully_connected_nc_qu8)));
}

Runner conv2d(const Problem& p) {
  const auto pad = p.tuple<std::uint32_t>("padding");
  const auto stride = p.tuple<std::uint32_t>("stride");
  const auto dilation = p.tuple<std::uint32_t>("dilation");
  const std::int64_t* shape = p.input.shape;
  const std::int64_t* kernel = p.tensor("weights").shape;
  const int groups = p.integer("groups");
  const auto layer = [&](auto create, auto setup, auto... rest) {
    return make(p, create, setup, std::tuple(shape[0], shape[1], shape[2]), pad[0], pad[3], pad[1], pad[2], kernel[1],
                kernel[2], stride[0], stride[1], dilation[0], dilation[1], groups, kernel[3], kernel[0] / groups,
                shape[3], kernel[0], rest...);
  };
  if (is_per_channel_int8(p)) return per_channel_convolution(p, layer);
  return with_weights(p, layer, std::make_pair(XNN(convolution2d_nhwc_f32)),
                      std::make_pair(XNN(convolution2d_nhwc_qs8)), std::make_pair(XNN(convolution2d_nhwc_qu8)));
}

}  // namespace opsweep::plugins::xnn
