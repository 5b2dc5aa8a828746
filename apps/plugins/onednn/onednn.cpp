// oneDNN 3 as a plugin. Where a primitive lacks a scale or an offset, a fused post-op supplies it if one can, and a
// reorder through f32 if none can.
#include <omp.h>

#include <map>

#include "onednn/chain.h"

namespace opsweep::plugins::onednn {
namespace {

void add_binary(Chain& chain, algorithm kind, const memory& a, const memory& b, const memory& to,
                const dnnl::primitive_attr& attributes, Arguments arguments = {}) {
  arguments.insert({{DNNL_ARG_SRC_0, a}, {DNNL_ARG_SRC_1, b}, {DNNL_ARG_DST, to}});
  chain.add(dnnl::binary({Chain::engine(), kind, a.get_desc(), b.get_desc(), to.get_desc(), attributes}), arguments);
}

void softmax(const Problem& p, Chain& chain) {
  need(p.text("math") != "fixed_point", "oneDNN has no integer-only softmax");
  Dims lines = p.softmax_lines();
  if (lines[2] == 1) lines.pop_back();
  // Its own scales apply to the result, so it takes codes directly only at a step of 1.
  const memory from =
      p.real("beta") * p.input.scale == 1 ? chain.input(0, lines) : chain.dequantized(0, lines, p.real("beta"));
  const memory to = chain.output(lines);
  Arguments arguments{{DNNL_ARG_SRC, from}, {DNNL_ARG_DST, to}};
  dnnl::post_ops steps;
  if (p.output.offset != 0) chain.finish(steps);
  dnnl::primitive_attr attributes = attributes_with(steps);
  if (p.output.offset == 0) Chain::scale(attributes, arguments, DNNL_ARG_DST, p.output.scale);
  const algorithm kind = p.op == "softmax" ? algorithm::softmax_accurate : algorithm::softmax_log;
  chain.add(dnnl::softmax_forward({Chain::engine(), inference, kind, from.get_desc(), to.get_desc(), 1, attributes}),
            arguments);
}

struct Function {
  algorithm kind;
  float alpha = 0;
  float beta = 0;
};

/// Its steps, in order.
std::vector<Function> function_of(const Problem& p) {
  using enum algorithm;
  const float a = p.real("a");
  const float b = p.real("b");
  if (p.text("fn") == "tanh" && (a != 1 || b != 1)) return {{eltwise_linear, b}, {eltwise_tanh}, {eltwise_linear, a}};
  const std::map<std::string, Function> functions{{"relu", {eltwise_relu}},
                                                  {"bounded_relu", {eltwise_clip, 0, a}},
                                                  {"lu_bounded_relu", {eltwise_clip, b, a}},
                                                  {"leaky_relu", {eltwise_relu, a}},
                                                  {"hard_swish", {eltwise_hardswish, 1.0F / 6, 0.5F}},
                                                  {"gelu", {eltwise_gelu_erf}},
                                                  {"abs", {eltwise_abs}},
                                                  {"square", {eltwise_square}},
                                                  {"sqrt", {eltwise_sqrt}},
                                                  {"identity", {eltwise_linear, 1}},
                                                  {"logistic", {eltwise_logistic}},
                                                  {"tanh", {eltwise_tanh}},
                                                  {"soft_relu", {eltwise_soft_relu, 1}},
                                                  {"elu", {eltwise_elu, a}},
                                                  {"swish", {eltwise_swish, a}},
                                                  {"linear", {eltwise_linear, a, b}}};
  return {functions.at(p.text("fn"))};
}

void activation(const Problem& p, Chain& chain) {
  const std::vector<Function> functions = function_of(p);
  const memory from = chain.input(0, Dims{p.input.elements});
  const memory to = chain.output(Dims{p.input.elements});
  if (is_floating(p.input) && functions.size() == 1) {
    const auto [kind, alpha, beta] = functions[0];
    chain.add(dnnl::eltwise_forward({Chain::engine(), inference, kind, from.get_desc(), to.get_desc(), alpha, beta}),
              {{DNNL_ARG_SRC, from}, {DNNL_ARG_DST, to}});
    return;
  }
  // One pass: taking the offset away is a binary primitive, and all else its post-ops.
  dnnl::post_ops steps;
  if (p.input.scale != 1) steps.append_eltwise(algorithm::eltwise_linear, p.input.scale, 0);
  for (const Function& function : functions) steps.append_eltwise(function.kind, function.alpha, function.beta);
  chain.finish(steps);
  add_binary(chain, algorithm::binary_sub, from, Chain::constant<float>({static_cast<float>(p.input.offset)}, {1}), to,
             attributes_with(steps));
}

/// Its pooling has quick kernels for lines that are not contiguous, where its reduction has only reference code.
void reduce_by_pooling(const Problem& p, Chain& chain, const Dims& lines) {
  const memory::desc from({lines[0], lines[2], lines[1]}, type_of(p.input), memory::format_tag::nwc);
  const memory::desc to({lines[0], lines[2], 1}, type_of(p.output), memory::format_tag::nwc);
  dnnl::post_ops steps;
  chain.finish(steps, p.input.scale, -double{p.input.scale} * p.input.offset);
  const algorithm kind = p.text("fn") == "max" ? algorithm::pooling_max : algorithm::pooling_avg_exclude_padding;
  chain.add(dnnl::pooling_forward(
                {Chain::engine(), inference, kind, from, to, {1}, {lines[1]}, {0}, {0}, {0}, attributes_with(steps)}),
            {{DNNL_ARG_SRC, chain.input(0, from)}, {DNNL_ARG_DST, chain.output(to)}});
}

void reduce(const Problem& p, Chain& chain) {
  using enum algorithm;
  const std::map<std::string, algorithm> kinds{{"sum", reduction_sum},  {"mean", reduction_mean},
                                               {"min", reduction_min},  {"max", reduction_max},
                                               {"prod", reduction_mul}, {"sum_square", reduction_norm_lp_power_p_sum}};
  const std::string fn = p.text("fn");
  need(kinds.contains(fn), "oneDNN has no arg reductions");
  Dims shape = p.reduced_lines();
  if ((fn == "mean" || fn == "max") && p.input.dtype != OPSWEEP_S32 && !shape.empty() && shape[2] > 1) {
    reduce_by_pooling(p, chain, shape);
    return;
  }
  Dims kept;
  if (shape.empty()) {
    kept = shape = shape_of(p.input);
    for (const int axis : p.tuple<int>("axes")) kept[p.axis(axis)] = 1;
  } else {
    if (shape[2] == 1) shape.pop_back();
    kept = shape;
    kept[1] = 1;
  }
  need(kept != shape, "oneDNN refuses a reduction over nothing");
  const bool commutes_with_scaling = fn != "prod" && fn != "sum_square";
  const bool direct = commutes_with_scaling || !is_8bit(p.input);
  const memory from = direct ? chain.input(0, shape) : chain.dequantized(0, shape);
  const memory to = chain.output(kept);
  const double offsets =
      fn == "sum" ? static_cast<double>(p.input.elements) / static_cast<double>(p.output.elements) : 1;
  dnnl::post_ops steps;
  chain.finish(steps, direct ? p.input.scale : 1, direct ? -offsets * p.input.offset * p.input.scale : 0);
  chain.add(
      dnnl::reduction({Chain::engine(), kinds.at(fn), from.get_desc(), to.get_desc(), 2, 0, attributes_with(steps)}),
      {{DNNL_ARG_SRC, from}, {DNNL_ARG_DST, to}});
}

/// A reorder takes a mask of zero points, but does not follow it. So one step is a binary primitive, and the other
/// its post-op.
void convert_channels(const Problem& p, Chain& chain) {
  // Its quick kernels want floats, with the channels second.
  const int axis = p.axis(p.integer("axis"));
  Dims shape{product(p.input, 0, axis), p.input.shape[axis]};
  if (axis + 1 < p.input.rank) shape.push_back(product(p.input, axis + 1, p.input.rank));
  Dims channels(shape.size(), 1);
  channels[1] = shape[1];
  const memory scales = chain.input(p.index_of("scales"), channels);
  const memory offsets = chain.dequantized(p.index_of("offsets"), channels);
  const bool to_codes = p.op == "quantize";
  const memory from = is_8bit(p.input) ? chain.dequantized(0, shape) : chain.input(0, shape);
  const memory& last = to_codes ? offsets : scales;
  dnnl::post_ops steps;
  steps.append_binary(to_codes ? algorithm::binary_add : algorithm::binary_mul, last.get_desc());
  add_binary(chain, to_codes ? algorithm::binary_div : algorithm::binary_sub, from, to_codes ? scales : offsets,
             chain.output(shape), attributes_with(steps), {{DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_SRC_1, last}});
}

void convert(const Problem& p, Chain& chain) {
  if (p.flag("per_channel")) {
    convert_channels(p, chain);
    return;
  }
  const memory from = chain.input(0, Dims{p.input.elements});
  const memory to = chain.output(Dims{p.input.elements});
  dnnl::primitive_attr attributes;
  Arguments arguments{{DNNL_ARG_SRC, from}, {DNNL_ARG_DST, to}};
  for (const int side : {DNNL_ARG_SRC, DNNL_ARG_DST}) {
    const opsweep_tensor& tensor = side == DNNL_ARG_SRC ? p.input : p.output;
    Chain::scale(attributes, arguments, side, tensor.scale);
    Chain::offset(attributes, arguments, side, tensor.offset);
  }
  chain.add(dnnl::reorder(from, to, attributes), arguments);
}

/// As bytes, which a reorder leaves as they are.
void reshape(const Problem& p, Chain& chain) {
  const bool words = p.input.dtype == OPSWEEP_F32 || p.input.dtype == OPSWEEP_S32;
  const memory::desc bytes = dense({p.input.elements * (is_8bit(p.input) ? 1 : (words ? 4 : 2))}, Type::u8);
  const memory from = chain.input(0, bytes);
  const memory to = chain.output(bytes);
  chain.add(dnnl::reorder(from, to), {{DNNL_ARG_SRC, from}, {DNNL_ARG_DST, to}});
}

/// In float32, which is how oneDNN scales its own accumulators.
void requantize(const Problem& p, Chain& chain) {
  need(!p.flag("per_channel"), "oneDNN takes no multipliers and shifts");
  const std::int64_t columns = p.input.rank > 0 ? p.input.shape[p.input.rank - 1] : 1;
  const Dims shape{p.input.elements / columns, columns};
  dnnl::post_ops steps;
  const double factor = std::ldexp(opsweep_number(&p.raw, "multiplier"), -31 - p.integer("shift"));
  steps.append_eltwise(algorithm::eltwise_linear, static_cast<float>(factor), p.real("offset"));
  steps.append_eltwise(algorithm::eltwise_clip, p.real("min"), p.real("max"));
  const memory bias = p.flag("bias") ? chain.input(1, Dims{1, columns}) : Chain::constant<float>({0}, {1, 1});
  add_binary(chain, algorithm::binary_add, chain.input(0, shape), bias, chain.output(shape), attributes_with(steps));
}

void binary(const Problem& p, Chain& chain) {
  const std::string fn = p.text("fn");
  const opsweep_tensor& other = p.tensor("other");
  const auto aligned_shape = [&](const opsweep_tensor& tensor) {
    Dims shape = shape_of(tensor);
    shape.insert(shape.begin(), static_cast<std::size_t>(p.output.rank - tensor.rank), 1);
    return shape;
  };
  const bool direct = fn != "mul" || (p.input.offset == 0 && other.offset == 0);
  const memory a = direct ? chain.input(0, aligned_shape(p.input)) : chain.dequantized(0, aligned_shape(p.input));
  const memory b = direct ? chain.input(1, aligned_shape(other)) : chain.dequantized(1, aligned_shape(other));
  const double offsets =
      double{p.input.scale} * p.input.offset + (fn == "sub" ? -1.0 : 1.0) * other.scale * other.offset;
  dnnl::post_ops steps;
  chain.finish(steps, 1, direct ? -offsets : 0);
  dnnl::primitive_attr attributes = attributes_with(steps);
  Arguments arguments;
  Chain::scale(attributes, arguments, DNNL_ARG_SRC_0, direct ? p.input.scale : 1);
  Chain::scale(attributes, arguments, DNNL_ARG_SRC_1, direct ? other.scale : 1);
  const std::map<std::string, algorithm> kinds{
      {"add", algorithm::binary_add}, {"sub", algorithm::binary_sub}, {"mul", algorithm::binary_mul}};
  add_binary(chain, kinds.at(fn), a, b, chain.output(shape_of(p.output)), attributes, arguments);
}

Runner prepare(const Problem& problem) {
  static const std::map<std::string, void (*)(const Problem&, Chain&)> operators{
      {"softmax", softmax},       {"log_softmax", softmax}, {"activation", activation}, {"reduce", reduce},
      {"requantize", requantize}, {"reshape", reshape},     {"quantize", convert},      {"dequantize", convert},
      {"binary", binary},         {"pool2d", pool2d},       {"matmul", matmul},         {"conv2d", conv2d}};
  need(operators.contains(problem.op), "oneDNN has no such operator");
  omp_set_num_threads(problem.raw.threads);
  Chain chain(problem);
  try {
    operators.at(problem.op)(problem, chain);
  } catch (const dnnl::error& error) {
    need(error.status != dnnl_unimplemented && error.status != dnnl_invalid_arguments,
         "oneDNN has no primitive for this case on this processor");
    throw;
  }
  return chain.runner();
}

}  // namespace
}  // namespace opsweep::plugins::onednn

const opsweep_plugin* opsweep_plugin_entry() {
  using namespace opsweep::plugins;
  const dnnl_version_t& version = *dnnl_version();
  static const std::string description = "oneDNN " + std::to_string(version.major) + "." +
                                         std::to_string(version.minor) + "." + std::to_string(version.patch);
  static opsweep_plugin plugin = make_plugin<onednn::prepare>("onednn", description.c_str());
  plugin.arithmetic = [](const opsweep_problem* problem, void* /*state*/) {
    const Problem p(*problem);
    return (p.op == "matmul" || p.op == "conv2d") && is_8bit(p.output) ? "rounding=nearest" : nullptr;
  };
  plugin.parameters = [](const char* op) {
    return std::string_view(op) == "matmul" ? "transpose_weights bias per_channel clamp out_dtype out_qinfo rounding"
                                            : nullptr;
  };
  return &plugin;
}
