// Each operator in ggml's terms. ggml lists dimensions from the innermost.
#include "ggml/graph.h"

namespace opsweep::plugins {
namespace {

/// gelu_tanh comes from a table with an f16 index and f16 entries.
constexpr const char* gelu_table = "functions=1e-3:2e-4";

void need_f32(const opsweep_tensor& tensor) {
  need(tensor.dtype == OPSWEEP_F32, std::string("ggml takes the ") + tensor.name + " only as f32");
}

void need_float(const opsweep_tensor& tensor) {
  need(is_floating(tensor) || tensor.dtype == OPSWEEP_BF16, "ggml computes on floats");
}

/// As a matrix whose rows start at `axis`.
Dims lines_from(const opsweep_tensor& tensor, int axis) {
  return {product(tensor, 0, axis), product(tensor, axis, tensor.rank)};
}

/// ggml shares rows among its threads, so they stay.
Dims rows_of(const opsweep_tensor& tensor) { return lines_from(tensor, std::max(tensor.rank - 1, 0)); }

ggml_tensor* activation(Graph& graph) {
  using Unary = ggml_tensor* (*)(ggml_context*, ggml_tensor*);
  static const std::map<std::string, Unary> in_any_float = {
      {"relu", ggml_relu},         {"abs", ggml_abs},          {"square", ggml_sqr},
      {"sqrt", ggml_sqrt},         {"tanh", ggml_tanh},        {"elu", ggml_elu},
      {"exp", ggml_exp},           {"logistic", ggml_sigmoid}, {"hard_swish", ggml_hardswish},
      {"soft_relu", ggml_softplus}};
  static const std::map<std::string, Unary> without_bf16 = {
      {"gelu", ggml_gelu_erf}, {"gelu_tanh", ggml_gelu}, {"swish", ggml_silu}};
  const Problem& p = graph.problem;
  const std::string fn = p.text("fn");
  need_float(p.input);
  ggml_tensor* x = graph.input("input", rows_of(p.input));
  if (fn == "linear") {
    need_f32(p.input);
    return ggml_scale_bias(graph.context(), x, p.real("a"), p.real("b"));
  }
  need(in_any_float.contains(fn) || is_floating(p.input), "ggml has this function in no such type");
  if (fn == "leaky_relu") return ggml_leaky_relu(graph.context(), x, p.real("a"), false);
  need(in_any_float.contains(fn) || without_bf16.contains(fn), "ggml has no such function");
  need((!p.has("a") || p.real("a") == 1) && (!p.has("b") || p.real("b") == 1), "ggml's function has no factors");
  if (fn == "gelu_tanh") graph.arithmetic = gelu_table;
  return (in_any_float.contains(fn) ? in_any_float : without_bf16).at(fn)(graph.context(), x);
}

ggml_tensor* binary(Graph& graph) {
  static const std::map<std::string, ggml_tensor* (*)(ggml_context*, ggml_tensor*, ggml_tensor*)> functions = {
      {"add", ggml_add}, {"sub", ggml_sub}, {"mul", ggml_mul}, {"div", ggml_div}};
  const Problem& p = graph.problem;
  const std::string fn = p.text("fn");
  need_float(p.input);
  ggml_tensor* first = graph.input("input");
  ggml_tensor* second = graph.input("other");
  if (!ggml_can_repeat(second, first) && (fn == "add" || fn == "mul")) std::swap(first, second);
  need(ggml_can_repeat(second, first), "ggml broadcasts only the second operand");
  return functions.at(fn)(graph.context(), first, second);
}

ggml_tensor* glu(Graph& graph) {
  static const std::map<std::string, ggml_glu_op> functions = {{"swish", GGML_GLU_OP_SWIGLU},
                                                               {"gelu", GGML_GLU_OP_GEGLU_ERF},
                                                               {"gelu_tanh", GGML_GLU_OP_GEGLU},
                                                               {"relu", GGML_GLU_OP_REGLU}};
  const Problem& p = graph.problem;
  need(is_floating(p.input), "ggml has no bf16 kernel");
  if (p.text("fn") == "gelu_tanh") graph.arithmetic = gelu_table;
  const Dims rows = rows_of(p.input);
  return ggml_glu_split(graph.context(), graph.input("gate", rows), graph.input("input", rows),
                        functions.at(p.text("fn")));
}

ggml_tensor* softmax(Graph& graph) {
  const Problem& p = graph.problem;
  need_f32(p.input);
  const Dims lines = p.softmax_lines();
  need(lines[2] == 1, "ggml's lines are contiguous");
  return ggml_soft_max_ext(graph.context(), graph.input("input", {lines[0], lines[1]}), nullptr, p.real("beta"), 0);
}

ggml_tensor* reduce(Graph& graph) {
  const Problem& p = graph.problem;
  const std::string fn = p.text("fn");
  need_f32(p.input);
  const Dims lines = p.reduced_lines();
  need(!lines.empty() && lines[2] == 1, "ggml's lines are contiguous");
  ggml_tensor* x = graph.input("input", {lines[0], lines[1]});
  if (fn == "sum") return ggml_sum_rows(graph.context(), x);
  if (fn == "mean") return ggml_mean(graph.context(), x);
  need(fn == "argmax", "ggml has no such reduction");
  graph.arithmetic = "ties=any";
  return ggml_argmax(graph.context(), x);
}

ggml_tensor* norm(Graph& graph) {
  const Problem& p = graph.problem;
  need_f32(p.input);
  const Dims lines = lines_from(p.input, p.axis(p.integer("axis")));
  ggml_tensor* x =
      (p.op == "rms_norm" ? ggml_rms_norm : ggml_norm)(graph.context(), graph.input("input", lines), p.real("epsilon"));
  if (p.flag("weighted")) x = ggml_mul(graph.context(), x, graph.input("weights", {lines[1]}));
  return p.flag("bias") ? ggml_add(graph.context(), x, graph.input("bias", {lines[1]})) : x;
}

ggml_tensor* copy(Graph& graph) {
  const Problem& p = graph.problem;
  const Dims rows = rows_of(p.input);
  const ggml_type type = ggml_type_of(p.output);
  ggml_tensor* x = graph.input("input", rows);
  if (x->type != GGML_TYPE_F32 || type == GGML_TYPE_F32) return ggml_cast(graph.context(), x, type);
  // As llama.cpp fills its cache: this converts whole vectors, where a cast takes single elements.
  Dims places(rows[0]);
  std::iota(places.begin(), places.end(), 0);
  return ggml_set_rows(graph.context(), ggml_new_tensor_2d(graph.context(), type, rows[1], rows[0]), x,
                       graph.constant(GGML_TYPE_I64, {rows[0]}, places.data()));
}

ggml_tensor* transpose(Graph& graph) {
  const Problem& p = graph.problem;
  ggml_tensor* x = graph.input("input");
  const std::vector<int> axes = p.tuple<int>("axes");
  const int last = p.input.rank - 1;
  std::array<int, GGML_MAX_DIMS> goes_to = {0, 1, 2, 3};
  for (int axis = 0; axis <= last; ++axis) goes_to[axes.empty() ? axis : last - p.axis(axes[axis])] = last - axis;
  return ggml_cont(graph.context(), ggml_permute(graph.context(), x, goes_to[0], goes_to[1], goes_to[2], goes_to[3]));
}

ggml_tensor* gather(Graph& graph) {
  const Problem& p = graph.problem;
  need(p.axis(p.integer("axis")) == 0, "ggml gathers rows");
  need(p.output.dtype == OPSWEEP_F32 || p.output.dtype == OPSWEEP_S32, "ggml widens what it gathers to f32");
  graph.arithmetic = "special=ignored";
  return ggml_get_rows(graph.context(), graph.input("input", lines_from(p.input, 1)), graph.indices(p.input.shape[0]));
}

/// ggml converts the activations to suit the weights.
std::string operands_for(ggml_type weights) {
  if (ggml_is_quantized(weights)) return "operands=int8:" + std::to_string(ggml_blck_size(weights));
  return weights == GGML_TYPE_F32 ? "" : std::string("operands=") + ggml_type_name(weights);
}

ggml_tensor* matmul(Graph& graph) {
  const Problem& p = graph.problem;
  const opsweep_tensor& stored = p.tensor("weights");
  const ggml_type type = ggml_type_of(stored);
  need(p.input.dtype == OPSWEEP_F32 || p.input.dtype == stored.dtype, "ggml takes f32 rows, or the weights' type");
  const std::int64_t depth = p.input.shape[p.input.rank - 1];
  const std::int64_t batches = product(stored, 0, stored.rank - 2);
  const Dims shape = {batches, p.output.shape[p.output.rank - 1], depth};
  ggml_tensor* rows = graph.input("input", {batches, p.input.elements / batches / depth, depth});
  ggml_tensor* weights = nullptr;
  if (stored.constant != nullptr) {
    const std::vector<char> turned =
        p.flag("transpose_weights") ? std::vector<char>() : p.transposed_weights(depth, shape[1], ggml_type_size(type));
    weights = graph.weights_for(rows, type, shape, turned.empty() ? stored.constant : turned.data());
  } else if (p.flag("transpose_weights")) {
    weights = graph.input("weights", shape);
  } else {
    weights =
        ggml_cont(graph.context(), ggml_transpose(graph.context(), graph.input("weights", {batches, depth, shape[1]})));
  }
  graph.arithmetic = operands_for(type);
  ggml_tensor* sums = ggml_mul_mat(graph.context(), weights, rows);
  if (!p.flag("bias")) return sums;
  ggml_tensor* bias = graph.input("bias");
  return ggml_add(graph.context(), sums,
                  bias->type == GGML_TYPE_F32 ? bias : ggml_cast(graph.context(), bias, GGML_TYPE_F32));
}

/// From [B, L, H, D], which is how ggml has them, to [B, H, L, D].
ggml_tensor* heads_first(Graph& graph, ggml_tensor* tensor) {
  if (tensor->ne[1] == 1 || tensor->ne[2] == 1) return tensor;
  return ggml_cont(graph.context(), ggml_permute(graph.context(), tensor, 0, 2, 1, 3));
}

ggml_tensor* rope(Graph& graph) {
  const Problem& p = graph.problem;
  need(is_floating(p.input), "ggml has no bf16 kernel");
  need(p.input.shape[0] == 1, "ggml's batches share their positions");
  need(p.input.shape[3] % 2 == 0, "ggml copies the rest of a head in pairs");
  ggml_tensor* x = ggml_permute(graph.context(), graph.input("input"), 0, 2, 1, 3);
  const int rotated = p.integer("rotary_dim") > 0 ? p.integer("rotary_dim") : static_cast<int>(x->ne[0]);
  ggml_tensor* y = ggml_rope_ext(graph.context(), x, graph.input("positions"), nullptr, rotated,
                                 p.flag("interleaved") ? 0 : GGML_ROPE_TYPE_NEOX, 0, p.real("base"), 1, 0, 1, 0, 0);
  if (!graph.on_cpu()) return heads_first(graph, y);
  std::ranges::copy(x->nb, y->nb);  // This kernel heeds the strides of its result, which saves a copy.
  return y;
}

/// llama.cpp makes one mask for all layers, so that is not timed.
ggml_tensor* mask_of(Graph& graph, std::int64_t queries, std::int64_t keys) {
  const std::string causal = graph.problem.text("causal");
  const int window = graph.problem.integer("window");
  if (causal == "none" && window == 0) return nullptr;
  std::vector<ggml_fp16_t> mask;
  for (std::int64_t query = 0; query < queries; ++query) {
    const std::int64_t place = causal == "first" ? query : query + keys - queries;
    for (std::int64_t key = 0; key < keys; ++key) {
      const bool hidden = (causal != "none" && key > place) || (window > 0 && key <= place - window);
      mask.push_back(ggml_fp32_to_fp16(hidden ? -HUGE_VALF : 0));
    }
  }
  return graph.constant(GGML_TYPE_F16, {queries, keys}, mask.data());
}

ggml_tensor* attention(Graph& graph) {
  const Problem& p = graph.problem;
  need_f32(p.input);
  ggml_tensor* queries = graph.input("input");
  ggml_tensor* keys = graph.input("keys");
  const float scale = p.real("scale") != 0 ? p.real("scale") : 1 / std::sqrt(static_cast<float>(queries->ne[0]));
  graph.arithmetic = operands_for(keys->type) + (keys->type == GGML_TYPE_F16 ? ",sums=f16" : "");
  return heads_first(graph,
                     ggml_flash_attn_ext(graph.context(), queries, keys, graph.input("values"),
                                         mask_of(graph, queries->ne[1], keys->ne[1]), scale, 0, p.real("softcap")));
}

ggml_tensor* planes_of(Graph& graph, const std::string& name) {
  need_f32(graph.problem.tensor(name));
  return ggml_cont(graph.context(), ggml_permute(graph.context(), graph.input(name), 2, 0, 1, 3));
}

ggml_tensor* pixels_of(Graph& graph, ggml_tensor* planes) {
  return ggml_cont(graph.context(), ggml_permute(graph.context(), planes, 1, 2, 0, 3));
}

std::vector<int> even_padding(const Problem& p) {
  const std::vector<int> sides = p.tuple<int>("padding");
  need(sides[0] == sides[1] && sides[2] == sides[3], "ggml pads both sides alike");
  return {sides[0], sides[2]};
}

ggml_tensor* conv2d(Graph& graph) {
  const Problem& p = graph.problem;
  const std::vector<int> stride = p.tuple<int>("stride");
  const std::vector<int> dilation = p.tuple<int>("dilation");
  const std::vector<int> padding = even_padding(p);
  const bool depthwise = p.integer("groups") > 1;
  need(!depthwise || (p.integer("groups") == p.input.shape[3] && p.output.shape[3] == p.input.shape[3]),
       "ggml has no groups");
  ggml_tensor* weights = planes_of(graph, "weights");
  ggml_tensor* sums = pixels_of(graph, (depthwise ? ggml_conv_2d_dw_direct : ggml_conv_2d_direct)(
                                           graph.context(), weights, planes_of(graph, "input"), stride[1], stride[0],
                                           padding[1], padding[0], dilation[1], dilation[0]));
  return p.flag("bias") ? ggml_add(graph.context(), sums, graph.input("bias")) : sums;
}

ggml_tensor* pool2d(Graph& graph) {
  const Problem& p = graph.problem;
  const std::vector<int> window = p.tuple<int>("window");
  const std::vector<int> stride = p.tuple<int>("stride");
  const std::vector<int> padding = even_padding(p);
  const bool average = p.text("fn") == "average";
  need(average || p.text("fn") == "max", "ggml has no such pooling");
  need(!average || p.flag("count_padding") || padding[0] + padding[1] == 0, "ggml counts the padding");
  return pixels_of(graph, ggml_pool_2d(graph.context(), planes_of(graph, "input"),
                                       average ? GGML_OP_POOL_AVG : GGML_OP_POOL_MAX, window[1], window[0], stride[1],
                                       stride[0], static_cast<float>(padding[1]), static_cast<float>(padding[0])));
}

}  // namespace

const std::map<std::string, GgmlOperator>& ggml_operators() {
  static const std::map<std::string, GgmlOperator> all = {
      {"activation", {"fn,a,b,in_place", activation}},
      {"attention", {"scale,softcap,causal,window", attention}},
      {"binary", {"fn,in_place", binary}},
      {"cast", {"out_dtype", copy}},
      {"conv2d", {"stride,padding,dilation,groups,bias", conv2d}},
      {"gather", {"axis", gather}},
      {"glu", {"fn", glu}},
      {"layer_norm", {"axis,epsilon,weighted,bias", norm}},
      {"matmul", {"transpose_weights,bias,out_dtype", matmul}},
      {"pool2d", {"fn,window,stride,padding,count_padding", pool2d}},
      {"reduce", {"fn,axes,keep_dims", reduce}},
      {"reshape", {"out_shape", copy}},
      {"rms_norm", {"axis,epsilon,weighted", norm}},
      {"rope", {"rotary_dim,interleaved,base", rope}},
      {"softmax", {"axis,beta,flatten", softmax}},
      {"transpose", {"axes", transpose}},
  };
  return all;
}

}  // namespace opsweep::plugins
