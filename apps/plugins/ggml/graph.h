// One case as a ggml graph on one of ggml's devices.
#pragma once

#include <ggml-cpp.h>
#include <ggml-cpu.h>

#include <map>

#include "problem.h"

namespace opsweep::plugins {

ggml_type ggml_type_of(const opsweep_tensor& tensor);

class Graph {
 public:
  Graph(const Problem& problem, ggml_backend_dev_t device, bool may_repack);
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  const Problem& problem;
  std::string arithmetic;  ///< Empty for the default.

  [[nodiscard]] ggml_context* context() const { return context_.get(); }
  [[nodiscard]] bool on_cpu() const { return ggml_backend_dev_type(device_) == GGML_BACKEND_DEVICE_TYPE_CPU; }

  /// Shapes are in NumPy's order. The default is the input's own.
  ggml_tensor* input(const std::string& name, const Dims& shape = {});
  /// The indices of a gather from `rows` rows, which ggml takes only from 0 to the last.
  ggml_tensor* indices(std::int64_t rows);
  /// Its data is copied now.
  ggml_tensor* constant(ggml_type type, const Dims& shape, const void* data);
  /// Constant weights, in the layout that the device has for their product with `rows`, as in llama.cpp.
  ggml_tensor* weights_for(ggml_tensor* rows, ggml_type type, const Dims& shape, const void* data);

  /// The result's memory must be laid out as the output's.
  void finish(ggml_tensor* result);
  void run(const opsweep_call& call);

 private:
  ggml_tensor* stored_in(ggml_backend_buffer_type_t place, ggml_type type, const Dims& shape, const void* data);
  void use_threads(int threads);

  ggml_backend_dev_t device_;
  bool may_repack_;
  ggml_context_ptr context_;
  std::unique_ptr<ggml_threadpool, void (*)(ggml_threadpool*)> pool_{nullptr, nullptr};
  ggml_backend_ptr backend_;
  std::vector<ggml_backend_buffer_ptr> buffers_;
  std::map<int, ggml_tensor*> inputs_;
  ggml_tensor* indices_ = nullptr;
  std::int64_t rows_ = 0;
  std::vector<std::int32_t> wrapped_indices_;
  ggml_tensor* output_ = nullptr;
  std::vector<ggml_tensor*> views_;
  ggml_cgraph* graph_ = nullptr;
  ggml_backend_graph_plan_t plan_ = nullptr;
};

struct GgmlOperator {
  const char* parameters;  ///< As plugin.h lists them.
  ggml_tensor* (*build)(Graph&);
};

const std::map<std::string, GgmlOperator>& ggml_operators();

}  // namespace opsweep::plugins
