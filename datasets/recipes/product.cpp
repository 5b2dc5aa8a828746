// The inputs of matmul and conv2d.
#include <algorithm>

#include "harness/probes/probes.h"
#include "scaled_weights.h"
#include "support/usage_error.h"

namespace opsweep::datasets {
namespace {

struct MatmulKeys {
  std::optional<int> columns;
  bool batched = false;

  void describe(auto& table) {
    table("columns", columns, "N, the columns of the weights and the output; by default K");
    table("batched", batched, "Each matrix of the input has weights of its own");
  }
};

struct Conv2dKeys {
  std::array<int, 2> kernel{1, 1};
  std::optional<int> out_channels;

  void describe(auto& table) {
    table("kernel", kernel, "HEIGHT:WIDTH of the weights");
    table("out_channels", out_channels, "By default as many as the input has");
  }
};

struct WeightKeys {
  std::optional<DataType> weights_dtype;
  std::optional<Quantization> weights_qinfo;
  bool constant_weights = true;

  void describe(auto& table) {
    table("weights_dtype", weights_dtype, "By default the input's type");
    table("weights_qinfo", weights_qinfo, "By default symmetric, at a scale that spreads the results over the codes");
    table("constant_weights", constant_weights,
          "If false, the weights change from call to call, and are timed with their packing");
  }
};

template <class Keys>
std::vector<ParamSpec> keys_with_weights() {
  std::vector<ParamSpec> keys = param_specs<Keys>();
  for (const ParamSpec& spec : param_specs<WeightKeys>()) keys.push_back(spec);
  return keys;
}

std::int64_t last_of(const Shape& shape) { return shape.empty() ? 1 : shape.back(); }

Shape matmul_weights(const Params& params) {
  const auto keys = from_params<MatmulKeys>(params);
  const auto& input = params.get<Shape>("shape");
  Shape shape;
  if (keys.batched && input.size() > 2) shape.assign(input.begin(), input.end() - 2);
  shape.push_back(last_of(input));
  const std::int64_t columns = keys.columns ? *keys.columns : last_of(input);
  shape.insert(shape.end() - (params.get_or("transpose_weights", false) ? 1 : 0), columns);
  return shape;
}

Shape conv2d_weights(const Params& params) {
  const auto keys = from_params<Conv2dKeys>(params);
  const std::int64_t channels = last_of(params.get<Shape>("shape"));
  const std::int64_t groups = std::max<std::int64_t>(params.get_or<std::int64_t>("groups", 1), 1);
  return {keys.out_channels ? *keys.out_channels : channels, keys.kernel[0], keys.kernel[1],
          std::max<std::int64_t>(channels / groups, 1)};
}

/// How the weights' tensor divides into sums.
struct Layer {
  Shape weights;
  std::int64_t channels = 1;
  double depth = 1;
};

Layer layer_of(const Params& params) {
  if (params.has("kernel")) {
    const Shape shape = conv2d_weights(params);
    return {shape, shape[0], static_cast<double>(shape[1] * shape[2]) * static_cast<double>(shape[3])};
  }
  const Shape shape = matmul_weights(params);
  return {shape, shape[shape.size() - (params.get_or("transpose_weights", false) ? 2 : 1)],
          static_cast<double>(last_of(params.get<Shape>("shape")))};
}

/// The root mean square of code - offset, over all codes.
double typical_distance(const TensorInfo& tensor) {
  const double from_middle = tensor.qinfo.offset - (code_range(tensor.dtype).lowest + 128.0);
  return std::sqrt(74 * 74 + from_middle * from_middle);
}

/// The largest |code - offset|.
double farthest_distance(const TensorInfo& tensor) {
  return std::abs(tensor.qinfo.offset - (code_range(tensor.dtype).lowest + 128.0)) + 128;
}

/// The size of a sum of codes under the case's fill.
double typical_sum(const Params& params, const TensorInfo& input, const TensorInfo& weights) {
  const auto fill = params.get_or<std::string>("fill", "uniform");
  const double depth = std::max(layer_of(params).depth, 1.0);
  if (fill != "positive") {
    return typical_distance(input) * typical_distance(weights) *
           std::sqrt(fill == "sparse" ? std::min(depth, 4.0) : depth);
  }
  // A bias takes away the sums' common part, and leaves what the codes' spread adds up to.
  if (params.get_or("bias", false))
    return 5 * (farthest_distance(input) + farthest_distance(weights)) * std::sqrt(depth);
  return farthest_distance(input) * farthest_distance(weights) * depth;
}

/// The weights' scale at which a typical sum is 40 steps of the output.
double telling_scale(const Params& params, double sum) {
  const Quantization input = main_tensor(params).qinfo;
  const double scale = 40 / sum * params.get_or("out_qinfo", input).scale / input.scale;
  return scale > 0 ? std::clamp(scale, 1e-30, 1e30) : 1;
}

std::int64_t group_of(const Params& params) {
  return std::clamp<std::int64_t>(params.get_or<std::int64_t>("group", 32), 1, INT32_MAX);
}

TensorInfo weights_tensor(const Params& params) {
  const auto keys = from_params<WeightKeys>(params);
  const TensorInfo input = main_tensor(params);
  const Layer layer = layer_of(params);
  TensorInfo weights{layer.weights, keys.weights_dtype.value_or(input.dtype)};
  if (weights.dtype == DataType::uint4)
    weights.shape.back() = (weights.shape.back() + group_of(params) - 1) / group_of(params) * group_of(params);
  if (!is_quantized(weights.dtype)) return weights;
  weights.qinfo = keys.weights_qinfo.value_or(Quantization{1, weights.dtype == DataType::qasymm8 ? 128 : 0});
  if (!keys.weights_qinfo && !params.get_or("per_channel", false)) {
    weights.qinfo.scale = static_cast<float>(telling_scale(params, typical_sum(params, input, weights)));
  }
  return weights;
}

/// An id states the weights' quantization, and leaves out a type that is the input's.
void settle_weight_keys(Params& params) {
  const TensorInfo weights = weights_tensor(params);
  if (weights.dtype == main_tensor(params).dtype) params.erase("weights_dtype");
  if (weights.dtype == DataType::uint4) params.set("per_channel", true);
  if (is_quantized(weights.dtype)) {
    params.set("weights_qinfo", weights.qinfo);
  } else {
    params.erase("weights_qinfo");
  }
}

std::vector<TensorInfo> layer_inputs(const Params& params) {
  std::vector inputs{main_tensor(params), weights_tensor(params)};
  const Shape channels{layer_of(params).channels};
  if (params.get_or("bias", false))
    inputs.push_back({channels, is_float(inputs[0].dtype) ? inputs[0].dtype : DataType::s32});
  Shape scales = channels;
  if (inputs[1].dtype == DataType::uint4) scales.push_back(inputs[1].shape.back() / group_of(params));
  if (params.get_or("per_channel", false)) inputs.push_back({scales, DataType::f32});
  if (params.get_or("weight_offsets", false)) inputs.push_back({scales, DataType::s32});
  return inputs;
}

void describe_layer_files(Params& params, const std::vector<TensorInfo>& files) {
  describe_main_tensor(params, files[0]);
  params.set("weights_dtype", std::string(name_of(files[1].dtype)));
  if (is_float(files[0].dtype) && files[1].dtype == DataType::qasymm8)
    throw UsageError("weights holds bytes; name their format with weights_dtype, such as q4_0 or uint4");
  if (is_quantized(files[1].dtype) && !params.has("weights_qinfo") && !params.get_or("per_channel", false)) {
    throw UsageError("weights of {} need a weights_qinfo (SCALE:OFFSET), or weight_scales", name_of(files[1].dtype));
  }
  if (files[1].dtype == DataType::uint4 && !params.get_or("per_channel", false))
    throw UsageError("weights of uint4 need the input weight_scales");
}

void describe_matmul_files(Params& params, const std::vector<TensorInfo>& files) {
  describe_layer_files(params, files);
  const Shape& shape = files[1].shape;
  if (shape.size() < 2) return;
  params.set("columns", shape[shape.size() - (params.get_or("transpose_weights", false) ? 2 : 1)]);
  if (shape.size() > 2) params.set("batched", true);
}

void describe_conv2d_files(Params& params, const std::vector<TensorInfo>& files) {
  describe_layer_files(params, files);
  const Shape& shape = files[1].shape;
  if (shape.size() != 4) return;
  params.set("kernel", Shape{shape[1], shape[2]});
  params.set("out_channels", shape[0]);
}

/// Puts +-127 first in every 16 elements of each row. A kernel that quantizes blocks of the row to int8 then finds
/// a scale of 1, and loses nothing of the small integers.
void pin_int8_scales(HostTensor& input, const Random& random) {
  const auto depth = static_cast<std::size_t>(input.info().shape.back());
  for (std::size_t row = 0; row < input.size(); row += depth) {
    for (std::size_t i = row; i < row + depth; i += 16) input.set(i, random.bits(i) % 2 == 0 ? 127 : -127);
  }
}

/// A power of two that brings sums of this size within the clamp, which would otherwise hide nearly all of them.
double scale_into_clamp(const Params& params, double sum) {
  const auto clamp = params.get_or<std::vector<float>>("clamp", {-HUGE_VALF, HUGE_VALF});
  const double width = double{clamp[1]} - clamp[0];
  if (!(width > 0 && width < sum)) return 1;
  return std::ldexp(1, std::max(std::ilogb(width / sum), -14));
}

double mean_distance(const HostTensor& tensor) {
  double total = 0;
  for (std::size_t i = 0; i < tensor.size(); ++i) total += tensor.get(i) - tensor.info().qinfo.offset;
  return total / static_cast<double>(tensor.size());
}

bool has_scaled_weights(const std::vector<HostTensor>& inputs) {
  return is_float(inputs[0].info().dtype) && !is_float(inputs[1].info().dtype);
}

DataType output_type(const Params& params) {
  return main_tensor({{"dtype", params.get_or("out_dtype", params.get<std::string>("dtype"))}}).dtype;
}

/// Keeps the sums of a 16-bit output where it can still show them: small enough for a term to count, and finite.
void fit_narrow_output(DataType output, double depth, Fill& of_input, Fill& of_weights) {
  if (of_input.name == "integers" && depth > std::ldexp(1, traits_of(output).precision))
    of_input.name = of_weights.name = "signs";
  const double reach = std::min(traits_of(output).highest / 3 / depth, 4.0);
  if (of_input.name == "positive") of_weights.range = {-reach, reach};
}

void fill_factors_of_layer(const Params& params, const Fill& fill, std::vector<HostTensor>& inputs) {
  HostTensor& input = inputs[0];
  const bool scaled = has_scaled_weights(inputs);
  const Layer layer = layer_of(params);
  const bool quantized = is_quantized(input.info().dtype);
  const bool is_matmul = !params.has("kernel");
  Fill of_input = fill;
  Fill of_weights = fill.stream(1);
  of_weights.range.reset();
  of_input.terms = of_weights.terms = static_cast<std::size_t>(layer.depth);

  if (fill.name == "sparse" && scaled) {
    of_weights.name = "uniform";  // Not every format has a code for 0, so the zeros stay with the activations.
  } else if (fill.name == "sparse") {
    // The zeros go to the weights, so that each column tries other places, however few the rows.
    of_input.terms = of_input.line_length = 1;
    of_weights.line_length = of_weights.terms;
    if (is_matmul && !params.get_or("transpose_weights", false)) {
      of_weights.line_stride = static_cast<std::size_t>(layer.channels);
    }
  } else {
    // Where a pattern is about the size of the products, the weights have it too.
    const bool shared = fill.name == "integers" || fill.name == "signs" || fill.name == "positive" ||
                        fill.name == "wide" ||
                        ((quantized || scaled) && (fill.name == "extremes" || fill.name == "ties"));
    if (!shared) of_weights.name = "uniform";
  }
  const bool narrow_output = !quantized && output_type(params) != DataType::f32;
  if (narrow_output) fit_narrow_output(output_type(params), layer.depth, of_input, of_weights);
  // Extreme activations would leave no result to judge beside extreme scales.
  if (scaled && fill.name == "extremes") of_input.name = "uniform";
  fill_tensor(input, of_input);
  scaled ? fill_scaled_weights(params, of_weights, inputs) : fill_tensor(inputs[1], of_weights);
  // In a shorter sum, the error of int8 is too small to hide a term.
  if (fill.name == "integers" && is_matmul && !quantized && !narrow_output && layer.depth > 256)
    pin_int8_scales(input, fill.stream(4).random);
  // Equal activations lose nothing under any quantization, symmetric or not.
  if (fill.name == "signs")
    generate(input, fill.threads, [one = input.info().qinfo.offset + 1.0](std::size_t /*i*/) { return one; });
}

/// The output channel and the place in its sum of an element of the weights.
struct WeightPlace {
  std::size_t channel;
  std::size_t term;
};

std::function<WeightPlace(std::size_t)> weight_places(const Params& params) {
  const Layer layer = layer_of(params);
  const bool by_channel = params.has("kernel") || params.get_or("transpose_weights", false);
  return [by_channel, depth = static_cast<std::size_t>(layer.depth),
          channels = static_cast<std::size_t>(layer.channels)](std::size_t i) {
    return by_channel ? WeightPlace{i / depth % channels, i % depth} : WeightPlace{i % channels, i / channels % depth};
  };
}

/// Moves every fourth channel below the normal range of f16. That tells f16 from TF32, which has as many bits.
void shrink_some_channels(const Params& params, int threads, std::vector<HostTensor>& inputs) {
  const auto scale = [](std::size_t channel) { return channel % 4 == 1 ? 0x1p-18 : 1; };
  const auto place_of = weight_places(params);
  generate(inputs[1], threads, [&](std::size_t i) { return inputs[1].get(i) * scale(place_of(i).channel); });
  if (params.get_or("bias", false)) generate(inputs[2], 1, [&](std::size_t i) { return inputs[2].get(i) * scale(i); });
}

void fill_channel_scales(double typical, bool wild_stage, const Random& random, HostTensor& scales) {
  generate(scales, 1, [&](std::size_t i) {
    const int binades = wild_stage && i % 2 == 0 ? static_cast<int>(random.stream(1).integer(i, -28, 16)) : 0;
    return std::ldexp(typical * random.real(i, 0.25, 1.25), binades);
  });
}

double typical_real_sum(const std::string& fill, double depth) {
  if (fill == "signs") return std::sqrt(depth);
  return (fill == "integers" ? 6 : 5) * std::sqrt(fill == "sparse" ? std::min(depth, 4.0) : depth);
}

void fill_layer(const Params& params, Fill fill, std::vector<HostTensor>& inputs) {
  const bool quantized = is_quantized(inputs[0].info().dtype);
  const bool wild_stage = fill.name == "wild_stage";
  const bool outliers = fill.name == "outliers";
  if (wild_stage || outliers) fill.name = "uniform";
  fill_factors_of_layer(params, fill, inputs);
  if (outliers) add_outlying_channels(inputs[0], static_cast<std::size_t>(inputs[0].info().shape.back()), fill);

  const bool small = fill.name == "integers" || fill.name == "signs";
  const double depth = layer_of(params).depth;
  const double sum = quantized && !small ? typical_sum(params, inputs[0].info(), inputs[1].info())
                                         : typical_real_sum(fill.name, depth);
  const double unit = small && !quantized ? scale_into_clamp(params, sum + depth) : 1;
  HostTensor& shrunk = inputs[has_scaled_weights(inputs) ? 0 : 1];
  if (unit != 1) generate(shrunk, fill.threads, [&](std::size_t i) { return shrunk.get(i) * unit; });

  if (params.get_or("bias", false)) {
    const Random random = fill.stream(2).random;
    const bool cancels = quantized && fill.name == "positive";
    const double common = cancels ? mean_distance(inputs[0]) * mean_distance(inputs[1]) * depth : 0;
    generate(inputs[2], 1, [&](std::size_t i) {
      if (wild_stage && i % 3 == 0) return random.real(i, -1, 1) < 0 ? -0x1p31 : 0x1p31 - 1;
      return small ? std::rint(random.real(i, -sum, sum)) * unit : random.real(i, -sum, sum) - common;
    });
  }
  if (fill.name == "sparse" && inputs[1].info().dtype == DataType::f32 && output_type(params) == DataType::f32)
    shrink_some_channels(params, fill.threads, inputs);
  if (quantized && params.get_or("per_channel", false))
    fill_channel_scales(telling_scale(params, sum), wild_stage, fill.stream(3).random, inputs.back());
}

/// A probe's sums have another size, so weights that scale them to codes get another scale.
std::vector<Params> layer_probes(const Params& params, const Arithmetic& arithmetic) {
  const TensorInfo input = main_tensor(params);
  const TensorInfo weights = weights_tensor(params);
  std::vector<Params> probes;
  for (const std::string& fill :
       probe_fills(input.dtype, static_cast<std::size_t>(layer_of(params).depth), arithmetic)) {
    Params& changes = probes.emplace_back(Params{{"fill", fill}});
    if (!params.has("out_qinfo") || params.get_or("per_channel", false)) continue;
    Params probe = params;
    probe.set("fill", fill);
    const auto scale = static_cast<float>(telling_scale(probe, typical_sum(probe, input, weights)));
    changes.set("weights_qinfo", Quantization{scale, weights.qinfo.offset});
  }
  return probes;
}

/// The last term; for a convolution, the last of the first output that is not padding.
void lose_last_weight(const Params& params, std::vector<HostTensor>& inputs) {
  HostTensor& weights = inputs[1];
  if (has_scaled_weights(inputs)) {
    const auto depth = static_cast<std::size_t>(inputs[0].info().shape.back());
    for (std::size_t i = depth - 1; i < inputs[0].size(); i += depth) inputs[0].set(i, 0);
    return;
  }
  auto last = static_cast<std::int64_t>(layer_of(params).depth) - 1;
  if (params.has("kernel")) {
    const Shape& shape = weights.info().shape;
    const auto last_tap = [&](std::size_t side) {
      const std::int64_t reach = inputs[0].info().shape[side + 1] - 1 + params.get<Shape>("padding")[2 * side];
      return std::min(shape[side + 1] - 1, reach / params.get<Shape>("dilation")[side]);
    };
    last = (last_tap(0) * shape[2] + last_tap(1) + 1) * shape[3] - 1;
  }
  const auto place_of = weight_places(params);
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (place_of(i).term == static_cast<std::size_t>(last)) weights.set(i, weights.to_stored(0));
  }
}

template <class Keys>
Recipe layer_recipe(const decltype(Recipe::describe_files)& describe_files, const std::vector<std::string>& fills) {
  return {.keys = keys_with_weights<Keys>(),
          .fills = fills,
          .drop_unused = settle_weight_keys,
          .inputs = layer_inputs,
          .describe_files = describe_files,
          .fill = fill_layer,
          .probes = layer_probes,
          .lose_a_term = lose_last_weight};
}

Recipe matmul() { return layer_recipe<MatmulKeys>(describe_matmul_files, {"wild_stage", "outliers"}); }
Recipe conv2d() { return layer_recipe<Conv2dKeys>(describe_conv2d_files, {"wild_stage"}); }

const Registration for_matmul("matmul", matmul);
const Registration for_conv2d("conv2d", conv2d);

}  // namespace
}  // namespace opsweep::datasets
