// Each operator as nodes of a subgraph.
#include <map>

#include "xnnpack/subgraph.h"

namespace opsweep::plugins::xnn {
namespace {

void need_same_quantization(const Problem& p) {
  need(p.input.scale == p.output.scale && p.input.offset == p.output.offset, "XNNPACK keeps the quantization here");
}

void unary(Subgraph& graph, xnn_unary_operator kind, const xnn_unary_params* params = nullptr) {
  const Dims flat{graph.problem.input.elements};
  check(xnn_define_unary(graph.get(), kind, params, graph.input("input", flat), graph.output(flat), 0));
}

void activation(Subgraph& graph) {
  const Problem& p = graph.problem;
  const float a = p.real("a");
  const float b = p.real("b");
  const std::map<std::string, std::pair<xnn_unary_operator, xnn_unary_params>> functions = {
      {"relu", {xnn_unary_clamp, {.clamp = {0, HUGE_VALF}}}},
      {"bounded_relu", {xnn_unary_clamp, {.clamp = {0, a}}}},
      {"lu_bounded_relu", {xnn_unary_clamp, {.clamp = {b, a}}}},
      {"leaky_relu", {xnn_unary_leaky_relu, {.leaky_relu = {a}}}},
      {"elu", {xnn_unary_elu, {.elu = {a}}}},
      {"abs", {xnn_unary_abs, {}}},
      {"square", {xnn_unary_square, {}}},
      {"sqrt", {xnn_unary_square_root, {}}},
      {"tanh", {xnn_unary_tanh, {}}},
      {"hard_swish", {xnn_unary_hardswish, {}}},
      {"gelu", {xnn_unary_gelu, {}}},
      {"gelu_tanh", {xnn_unary_approxgelu, {}}},
      {"exp", {xnn_unary_exp, {}}},
      {"logistic", {xnn_unary_sigmoid, {}}}};
  const std::string fn = p.text("fn");
  need(functions.contains(fn) && (fn != "tanh" || (a == 1 && b == 1)), "XNNPACK lacks this function");
  unary(graph, functions.at(fn).first, &functions.at(fn).second);
}

void convert(Subgraph& graph) {
  need(!graph.problem.flag("per_channel"), "XNNPACK converts with one scale");
  unary(graph, xnn_unary_convert);
}

void reshape(Subgraph& graph) {
  const Dims flat{graph.problem.input.elements};
  check(xnn_define_copy(graph.get(), graph.input("input", flat), graph.output(flat), 0));
}

void transpose(Subgraph& graph) {
  const Problem& p = graph.problem;
  const std::vector<int> typed = p.tuple<int>("axes");
  Sizes axes(p.input.rank);
  for (int i = 0; i < p.input.rank; ++i) axes[i] = typed.empty() ? p.input.rank - 1 - i : p.axis(typed[i]);
  check(xnn_define_static_transpose(graph.get(), axes.size(), axes.data(), graph.input("input"), graph.output(), 0));
}

void softmax(Subgraph& graph) {
  const Problem& p = graph.problem;
  Dims lines = p.softmax_lines();
  need(lines[2] == 1 && p.real("beta") == 1, "XNNPACK's softmax runs along the last axis, with beta 1");
  lines.pop_back();
  check(xnn_define_softmax(graph.get(), graph.input("input", lines), graph.output(lines), 0));
}

/// Subgraphs lack this one.
Runner softmax_of_codes(const Problem& p) {
  const Dims lines = p.softmax_lines();
  need(lines[2] == 1 && p.text("math") == "real", "XNNPACK's softmax runs along the last axis, in real maths");
  xnn_operator_t created = nullptr;
  check(xnn_create_softmax_nc_qu8(p.input.scale * p.real("beta"), 0, p.output.scale, 0, &created));
  const std::shared_ptr<xnn_operator> op(created, xnn_delete_operator);
  pthreadpool_t pool = thread_pool(p.raw.threads);
  check(xnn_reshape_softmax_nc_qu8(created, lines[1], lines[1], lines[1], lines[0], pool));
  return [op, pool](const opsweep_call& call) {
    check(xnn_setup_softmax_nc_qu8(op.get(), static_cast<const std::uint8_t*>(call.inputs[0].data),
                                   static_cast<std::uint8_t*>(call.output.data)));
    check(xnn_run_operator(op.get(), pool));
  };
}

void reduce(Subgraph& graph) {
  static const std::map<std::string, xnn_reduce_operator> kinds = {{"sum", xnn_reduce_sum},
                                                                   {"mean", xnn_reduce_mean},
                                                                   {"sum_square", xnn_reduce_sum_squared},
                                                                   {"max", xnn_reduce_max},
                                                                   {"min", xnn_reduce_min}};
  const Problem& p = graph.problem;
  const std::string fn = p.text("fn");
  need(kinds.contains(fn), "XNNPACK has no such reduction");
  if (fn == "max" || fn == "min") need_same_quantization(p);
  Sizes axes;
  for (const int typed : p.tuple<int>("axes")) axes.push_back(p.axis(typed));
  std::ranges::sort(axes);
  check(xnn_define_static_reduce(graph.get(), kinds.at(fn), axes.size(), axes.data(), graph.input("input"),
                                 graph.output(), p.flag("keep_dims") ? XNN_FLAG_KEEP_DIMS : 0));
}

void binary(Subgraph& graph) {
  static const std::map<std::string, xnn_binary_operator> kinds = {
      {"add", xnn_binary_add}, {"sub", xnn_binary_subtract}, {"mul", xnn_binary_multiply}, {"div", xnn_binary_divide}};
  const Problem& p = graph.problem;
  const auto [low, high] = p.real_clamp();
  const xnn_binary_params clamp{low, high};
  check(xnn_define_binary(graph.get(), kinds.at(p.text("fn")), p.has("clamp") ? &clamp : nullptr, graph.input("input"),
                          graph.input("other"), graph.output(), 0));
}

void pool2d(Subgraph& graph) {
  const Problem& p = graph.problem;
  const auto pad = p.tuple<std::uint32_t>("padding");
  const auto window = p.tuple<std::uint32_t>("window");
  const auto stride = p.tuple<std::uint32_t>("stride");
  const auto [low, high] = p.real_clamp();
  const auto pool = [&](auto define, auto... rest) {
    check(define(graph.get(), pad[0], pad[3], pad[1], pad[2], window[0], window[1], stride[0], stride[1], rest...,
                 graph.input("input"), graph.output(), 0));
  };
  need_same_quantization(p);
  if (p.text("fn") == "max") {
    pool(xnn_define_max_pooling_2d, 1, 1, low, high);
  } else {
    pool(xnn_define_average_pooling_2d, low, high);
  }
}

void batched_matmul(Subgraph& graph) {
  const Problem& p = graph.problem;
  need(!is_8bit(p.tensor("weights")) && !p.flag("bias") && !p.has("clamp"), "XNNPACK's batched product is plain");
  const Value weights = p.tensor("weights").constant != nullptr ? graph.weights(shape_of(p.tensor("weights")), 0)
                                                                : graph.input("weights");
  check(xnn_define_batch_matrix_multiply(graph.get(), graph.input("input"), weights, graph.output(),
                                         p.flag("transpose_weights") ? XNN_FLAG_TRANSPOSE_B : 0));
}

void matmul(Subgraph& graph) {
  const Problem& p = graph.problem;
  const opsweep_tensor& weights = p.tensor("weights");
  if (weights.rank > 2 || weights.constant == nullptr) {
    batched_matmul(graph);
    return;
  }
  const std::int64_t depth = p.input.shape[p.input.rank - 1];
  const Dims rows{p.input.elements / depth, depth};
  const bool by_column = p.flag("transpose_weights");
  const auto [low, high] = p.real_clamp();
  const Value input = is_8bit(weights) && !is_8bit(p.input) ? graph.quantized_rows(rows) : graph.input("input", rows);
  check(xnn_define_fully_connected(graph.get(), low, high, input, graph.weights(shape_of(weights), by_column ? 0 : 1),
                                   graph.bias(), graph.output({rows[0], p.output.elements / rows[0]}),
                                   by_column ? 0 : XNN_FLAG_TRANSPOSE_WEIGHTS));
}

/// XNNPACK itself picks its depthwise kernels where each group has one channel.
void conv2d(Subgraph& graph) {
  const Problem& p = graph.problem;
  const auto pad = p.tuple<std::uint32_t>("padding");
  const auto stride = p.tuple<std::uint32_t>("stride");
  const auto dilation = p.tuple<std::uint32_t>("dilation");
  const Dims kernel = shape_of(p.tensor("weights"));
  const int groups = p.integer("groups");
  const auto [low, high] = p.real_clamp();
  need(is_8bit(p.tensor("weights")) == is_8bit(p.input), "this plugin has no convolution of floats with codes");
  check(xnn_define_convolution_2d(graph.get(), pad[0], pad[3], pad[1], pad[2], kernel[1], kernel[2], stride[0],
                                  stride[1], dilation[0], dilation[1], groups, kernel[3], kernel[0] / groups, low, high,
                                  graph.input("input"), graph.weights(kernel, 0), graph.bias(), graph.output(), 0));
}

struct Operator {
  const char* parameters;
  void (*define)(Subgraph&);
};

const std::map<std::string, Operator> operators = {
    {"activation", {"fn,a,b,in_place,out_qinfo", activation}},
    {"binary", {"fn,in_place,clamp,out_qinfo", binary}},
    {"cast", {"out_dtype", convert}},
    {"conv2d", {"stride,padding,dilation,groups,bias,per_channel,clamp,out_qinfo,rounding", conv2d}},
    {"dequantize", {"out_dtype", convert}},
    {"matmul", {"transpose_weights,bias,per_channel,clamp,out_dtype,out_qinfo,rounding", matmul}},
    {"pool2d", {"fn,window,stride,padding,clamp,out_qinfo", pool2d}},
    {"quantize", {"out_dtype,out_qinfo", convert}},
    {"reduce", {"fn,axes,keep_dims,out_qinfo", reduce}},
    {"reshape", {"out_shape", reshape}},
    {"softmax", {"axis,beta,flatten,math,out_qinfo", softmax}},
    {"transpose", {"axes", transpose}}};

}  // namespace

Runner build(const Problem& problem) {
  need(operators.contains(problem.op), "XNNPACK has no such operator");
  if (problem.op == "softmax" && problem.input.dtype == OPSWEEP_QASYMM8) return softmax_of_codes(problem);
  const auto graph = std::make_shared<Subgraph>(problem);
  operators.at(problem.op).define(*graph);
  return Subgraph::runner(graph);
}

const char* heeded_parameters(const char* op) { return operators.contains(op) ? operators.at(op).parameters : nullptr; }

}  // namespace opsweep::plugins::xnn
