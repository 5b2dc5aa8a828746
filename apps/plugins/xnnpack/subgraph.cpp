#include "xnnpack/subgraph.h"

#include <map>
#include <utility>

namespace opsweep::plugins::xnn {
namespace {

struct Type {
  xnn_datatype name;
  std::int64_t bytes;
};

Type type_of(const opsweep_tensor& tensor) {
  static const std::map<int, Type> types = {
      {OPSWEEP_F32, {xnn_datatype_fp32, 4}},       {OPSWEEP_F16, {xnn_datatype_fp16, 2}},
      {OPSWEEP_BF16, {xnn_datatype_bf16, 2}},      {OPSWEEP_S32, {xnn_datatype_int32, 4}},
      {OPSWEEP_QASYMM8, {xnn_datatype_quint8, 1}}, {OPSWEEP_QASYMM8_SIGNED, {xnn_datatype_qint8, 1}}};
  need(types.contains(tensor.dtype), std::string("XNNPACK lacks the type of the ") + tensor.name);
  return types.at(tensor.dtype);
}

}  // namespace

Subgraph::Subgraph(const Problem& the_problem) : problem(the_problem) {
  xnn_subgraph_t created = nullptr;
  check(xnn_create_subgraph(problem.raw.input_count + 1, 0, &created));
  subgraph_.reset(created);
}

Value Subgraph::define(const opsweep_tensor& like, const Dims& shape, const void* data, Value external,
                       std::uint32_t flags) {
  const Sizes sizes = sizes_of(shape.empty() ? shape_of(like) : shape);
  const xnn_datatype type = type_of(like).name;
  Value id = 0;
  check(is_8bit(like) ? xnn_define_quantized_tensor_value(get(), type, like.offset, like.scale, sizes.size(),
                                                          sizes.data(), data, external, flags, &id)
                      : xnn_define_tensor_value(get(), type, sizes.size(), sizes.data(), data, external, flags, &id));
  if (external != XNN_INVALID_VALUE_ID) externals_.push_back({external, nullptr});
  return id;
}

Value Subgraph::input(const std::string& name, const Dims& shape) {
  return define(problem.tensor(name), shape, nullptr, problem.index_of(name), XNN_VALUE_FLAG_EXTERNAL_INPUT);
}

Value Subgraph::output(const Dims& shape) {
  return define(problem.output, shape, nullptr, problem.raw.input_count, XNN_VALUE_FLAG_EXTERNAL_OUTPUT);
}

Value Subgraph::quantized_rows(const Dims& shape) {
  const Sizes sizes = sizes_of(shape);
  Value id = 0;
  check(xnn_define_dynamically_quantized_tensor_value(get(), xnn_datatype_qdint8, sizes.size(), 1, sizes.data(),
                                                      XNN_INVALID_VALUE_ID, 0, &id));
  check(xnn_define_unary(get(), xnn_unary_convert, nullptr, input("input", shape), id, 0));
  return id;
}

const void* Subgraph::kept(const std::string& name) {
  const std::int64_t bytes = type_of(problem.tensor(name)).bytes * problem.tensor(name).elements;
  const char* data = problem.constant<char>(name);
  std::vector<char>& copy = constants_.emplace_back(bytes + XNN_EXTRA_BYTES);
  std::copy_n(data, bytes, copy.begin());
  return copy.data();
}

Value Subgraph::define_with_scales(xnn_datatype type, const Dims& shape, std::size_t axis, const void* data,
                                   float factor) {
  std::vector<float>& scales = scales_.emplace_back(shape[axis], problem.tensor("weights").scale);
  if (const auto* own = problem.constant<float>("weight_scales")) std::copy_n(own, scales.size(), scales.begin());
  for (float& scale : scales) scale *= factor;
  Value id = 0;
  check(xnn_define_channelwise_quantized_tensor_value(get(), type, scales.data(), shape.size(), axis,
                                                      sizes_of(shape).data(), data, XNN_INVALID_VALUE_ID, 0, &id));
  return id;
}

Value Subgraph::weights(const Dims& shape, std::size_t channel_axis) {
  const opsweep_tensor& tensor = problem.tensor("weights");
  if (tensor.dtype == OPSWEEP_QASYMM8_SIGNED) {
    need(tensor.offset == 0, "XNNPACK's signed weights have offset 0");
    return define_with_scales(xnn_datatype_qcint8, shape, channel_axis, kept("weights"), 1);
  }
  need(!problem.flag("per_channel"), "XNNPACK has a scale for each channel only for signed codes");
  return define(tensor, shape, kept("weights"), XNN_INVALID_VALUE_ID, 0);
}

Value Subgraph::bias() {
  if (!problem.flag("bias")) return XNN_INVALID_VALUE_ID;
  const opsweep_tensor& tensor = problem.tensor("bias");
  if (!is_8bit(problem.input)) return define(tensor, {}, kept("bias"), XNN_INVALID_VALUE_ID, 0);
  if (problem.tensor("weights").dtype == OPSWEEP_QASYMM8_SIGNED)
    return define_with_scales(xnn_datatype_qcint32, shape_of(tensor), 0, kept("bias"), problem.input.scale);
  Value id = 0;
  check(xnn_define_quantized_tensor_value(
      get(), xnn_datatype_qint32, 0, problem.input.scale * problem.tensor("weights").scale, 1,
      sizes_of(shape_of(tensor)).data(), kept("bias"), XNN_INVALID_VALUE_ID, 0, &id));
  return id;
}

Runner Subgraph::runner(const std::shared_ptr<Subgraph>& self) {
  xnn_runtime_t created = nullptr;
  check(xnn_create_runtime_v2(self->get(), thread_pool(self->problem.raw.threads), 0, &created));
  const std::shared_ptr<xnn_runtime> runtime(created, xnn_delete_runtime);
  check(xnn_reshape_runtime(created));
  return [self, runtime](const opsweep_call& call) {
    bool moved = false;
    for (xnn_external_value& value : self->externals_) {
      void* data = std::cmp_less(value.id, call.problem->input_count) ? call.inputs[value.id].data : call.output.data;
      moved |= std::exchange(value.data, data) != data;
    }
    if (moved) check(xnn_setup_runtime_v2(runtime.get(), self->externals_.size(), self->externals_.data()));
    check(xnn_invoke_runtime(runtime.get()));
  };
}

}  // namespace opsweep::plugins::xnn
