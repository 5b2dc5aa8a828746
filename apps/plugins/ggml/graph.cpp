#include "ggml/graph.h"

namespace opsweep::plugins {
namespace {

constexpr std::size_t most_tensors = 64;

template <class Function>
Function* extension(ggml_backend_dev_t device, const char* name) {
  return reinterpret_cast<Function*>(ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(device), name));
}

ggml_tensor* new_tensor(ggml_context* context, ggml_type type, const Dims& shape) {
  need(shape.size() <= GGML_MAX_DIMS, "ggml has four dimensions");
  Dims reversed(shape.rbegin(), shape.rend());
  reversed.resize(GGML_MAX_DIMS, 1);
  return ggml_new_tensor(context, type, GGML_MAX_DIMS, reversed.data());
}

}  // namespace

ggml_type ggml_type_of(const opsweep_tensor& tensor) {
  static const std::map<int, ggml_type> types = {
      {OPSWEEP_F32, GGML_TYPE_F32},   {OPSWEEP_F16, GGML_TYPE_F16},     {OPSWEEP_BF16, GGML_TYPE_BF16},
      {OPSWEEP_S32, GGML_TYPE_I32},   {OPSWEEP_Q8_0, GGML_TYPE_Q8_0},   {OPSWEEP_Q4_0, GGML_TYPE_Q4_0},
      {OPSWEEP_Q5_0, GGML_TYPE_Q5_0}, {OPSWEEP_MXFP4, GGML_TYPE_MXFP4}, {OPSWEEP_Q4_K, GGML_TYPE_Q4_K},
      {OPSWEEP_Q5_K, GGML_TYPE_Q5_K}, {OPSWEEP_Q6_K, GGML_TYPE_Q6_K}};
  need(types.contains(tensor.dtype), std::string("ggml lacks the type of the ") + tensor.name);
  return types.at(tensor.dtype);
}

Graph::Graph(const Problem& the_problem, ggml_backend_dev_t device, bool may_repack)
    : problem(the_problem),
      device_(device),
      may_repack_(may_repack),
      context_(ggml_init(
          {.mem_size = most_tensors * ggml_tensor_overhead() + ggml_graph_overhead_custom(most_tensors, false),
           .mem_buffer = nullptr,
           .no_alloc = true})),
      backend_(ggml_backend_dev_init(device, nullptr)) {
  if (!backend_) throw std::runtime_error(std::string("ggml cannot open ") + ggml_backend_dev_name(device));
  use_threads(problem.raw.threads);
}

Graph::~Graph() {
  if (plan_ != nullptr) ggml_backend_graph_plan_free(backend_.get(), plan_);
}

void Graph::use_threads(int threads) {
  if (auto* set = extension<void(ggml_backend_t, int)>(device_, "ggml_backend_set_n_threads"))
    set(backend_.get(), threads);
  if (!on_cpu()) return;
  // Without a pool of ours, ggml would make one in every call.
  ggml_threadpool_params params = ggml_threadpool_params_default(threads);
  pool_ = {extension<decltype(ggml_threadpool_new)>(device_, "ggml_threadpool_new")(&params),
           extension<decltype(ggml_threadpool_free)>(device_, "ggml_threadpool_free")};
  extension<decltype(ggml_backend_cpu_set_threadpool)>(device_, "ggml_backend_cpu_set_threadpool")(backend_.get(),
                                                                                                   pool_.get());
}

ggml_tensor* Graph::input(const std::string& name, const Dims& shape) {
  const opsweep_tensor& tensor = problem.tensor(name);
  return inputs_[problem.index_of(name)] =
             new_tensor(context(), ggml_type_of(tensor), shape.empty() ? shape_of(tensor) : shape);
}

ggml_tensor* Graph::indices(std::int64_t rows) {
  rows_ = rows;
  wrapped_indices_.resize(static_cast<std::size_t>(problem.tensor("indices").elements));
  return indices_ = new_tensor(context(), GGML_TYPE_I32, {std::ssize(wrapped_indices_)});
}

ggml_tensor* Graph::stored_in(ggml_backend_buffer_type_t place, ggml_type type, const Dims& shape, const void* data) {
  ggml_tensor* tensor = new_tensor(context(), type, shape);
  const auto& buffer =
      buffers_.emplace_back(ggml_backend_buft_alloc_buffer(place, ggml_backend_buft_get_alloc_size(place, tensor)));
  need(buffer != nullptr, "the device has no room for it");
  ggml_backend_buffer_set_usage(buffer.get(), GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
  ggml_backend_tensor_alloc(buffer.get(), tensor, ggml_backend_buffer_get_base(buffer.get()));
  ggml_backend_tensor_set(tensor, data, 0, ggml_nbytes(tensor));
  return tensor;
}

ggml_tensor* Graph::constant(ggml_type type, const Dims& shape, const void* data) {
  return stored_in(ggml_backend_dev_buffer_type(device_), type, shape, data);
}

ggml_tensor* Graph::weights_for(ggml_tensor* rows, ggml_type type, const Dims& shape, const void* data) {
  auto* list = extension<ggml_backend_buffer_type_t*(ggml_backend_dev_t)>(device_, "ggml_backend_dev_get_extra_bufts");
  if (may_repack_ && list != nullptr) {
    for (ggml_backend_buffer_type_t* place = list(device_); *place != nullptr; ++place) {
      const ggml_backend_buffer_ptr empty(ggml_backend_buft_alloc_buffer(*place, 0));
      ggml_tensor* trial = new_tensor(context(), type, shape);
      trial->buffer = empty.get();
      const bool supported = ggml_backend_dev_supports_op(device_, ggml_mul_mat(context(), trial, rows));
      trial->buffer = nullptr;
      trial->data = trial;  // So that it gets no memory.
      if (supported) return stored_in(*place, type, shape, data);
    }
  }
  return constant(type, shape, data);
}

void Graph::finish(ggml_tensor* result) {
  if (result->type != ggml_type_of(problem.output)) result = ggml_cast(context(), result, ggml_type_of(problem.output));
  output_ = result->view_src != nullptr ? result->view_src : result;
  graph_ = ggml_new_graph_custom(context(), most_tensors, false);
  ggml_build_forward_expand(graph_, result);
  for (int i = 0; i < ggml_graph_n_nodes(graph_); ++i) {
    ggml_tensor* node = ggml_graph_node(graph_, i);
    need(ggml_backend_dev_supports_op(device_, node),
         std::string(ggml_backend_dev_name(device_)) + " does not support this " + ggml_op_desc(node));
    if (node->view_src != nullptr) views_.push_back(node);
  }
  need(buffers_.emplace_back(ggml_backend_alloc_ctx_tensors(context(), backend_.get())) != nullptr,
       "the device has no room for it");
  if (on_cpu()) plan_ = ggml_backend_graph_plan_create(backend_.get(), graph_);
}

void Graph::run(const opsweep_call& call) {
  if (indices_ != nullptr) {
    const auto* given = static_cast<const std::int32_t*>(call.inputs[problem.index_of("indices")].data);
    std::transform(given, given + wrapped_indices_.size(), wrapped_indices_.begin(), [&](std::int64_t index) {
      return static_cast<std::int32_t>(std::clamp<std::int64_t>(index < 0 ? index + rows_ : index, 0, rows_ - 1));
    });
    ggml_backend_tensor_set(indices_, wrapped_indices_.data(), 0, ggml_nbytes(indices_));
  }
  ggml_status status{};
  if (on_cpu()) {  // It works in the caller's memory, so nothing is copied.
    for (const auto& [position, tensor] : inputs_) tensor->data = call.inputs[position].data;
    output_->data = call.output.data;
    for (ggml_tensor* view : views_) view->data = static_cast<char*>(view->view_src->data) + view->view_offs;
    status = ggml_backend_graph_plan_compute(backend_.get(), plan_);
  } else {
    for (const auto& [position, tensor] : inputs_)
      ggml_backend_tensor_set(tensor, call.inputs[position].data, 0, ggml_nbytes(tensor));
    status = ggml_backend_graph_compute(backend_.get(), graph_);
    ggml_backend_tensor_get(output_, call.output.data, 0, ggml_nbytes(output_));
  }
  if (status != GGML_STATUS_SUCCESS) throw std::runtime_error(ggml_status_to_string(status));
}

}  // namespace opsweep::plugins
