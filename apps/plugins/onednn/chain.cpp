#include "onednn/chain.h"

#include <array>

namespace opsweep::plugins::onednn {

Type type_of(const opsweep_tensor& tensor) {
  constexpr std::array types{Type::f32, Type::f16, Type::s32, Type::u8, Type::s8};
  if (tensor.dtype == OPSWEEP_BF16) return Type::bf16;
  need(tensor.dtype <= OPSWEEP_QASYMM8_SIGNED, "oneDNN has no 16-bit codes, and this plugin no block formats");
  return types.at(static_cast<std::size_t>(tensor.dtype));
}

memory::desc dense(const Dims& shape, Type type) {
  if (shape.empty()) return dense({1}, type);
  Dims strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), std::int64_t{1}, std::multiplies());
  return {shape, type, strides};
}

dnnl::primitive_attr attributes_with(const dnnl::post_ops& steps) {
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(steps);
  return attributes;
}

const dnnl::engine& Chain::engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

memory Chain::input(int index, const memory::desc& desc) {
  return bound_.emplace_back(index, memory(desc, engine(), DNNL_MEMORY_NONE)).second;
}

memory Chain::packed(const void* data, const memory::desc& stored, const memory::desc& wanted) {
  memory from(stored, engine(), const_cast<void*>(data));
  memory to(wanted, engine());
  dnnl::stream stream(engine());
  dnnl::reorder(from, to).execute(stream, from, to);
  stream.wait();
  return to;
}

void Chain::scale(dnnl::primitive_attr& attributes, Arguments& arguments, int argument, float value) {
  if (value == 1) return;
  attributes.set_scales_mask(argument, 0);
  arguments[DNNL_ARG_ATTR_SCALES | argument] = constant<float>({value}, {1});
}

void Chain::offset(dnnl::primitive_attr& attributes, Arguments& arguments, int argument, std::int32_t value) {
  if (value == 0) return;
  attributes.set_zero_points_mask(argument, 0);
  arguments[DNNL_ARG_ATTR_ZERO_POINTS | argument] = constant<std::int32_t>({value}, {1});
}

void Chain::finish(dnnl::post_ops& steps, double gain, double shift) const {
  gain /= problem_.output.scale;
  shift = shift / problem_.output.scale + problem_.output.offset;
  if (gain != 1 || shift != 0)
    steps.append_eltwise(algorithm::eltwise_linear, static_cast<float>(gain), static_cast<float>(shift));
  if (problem_.has("clamp"))
    steps.append_eltwise(algorithm::eltwise_clip, problem_.clamp().first, problem_.clamp().second);
}

memory Chain::dequantized(int index, const Dims& shape, float gain) {
  const opsweep_tensor& tensor = *problem_.raw.inputs[index];
  const memory codes = input(index, shape);
  memory reals(dense(shape, Type::f32), engine());
  dnnl::primitive_attr attributes;
  Arguments arguments{{DNNL_ARG_SRC, codes}, {DNNL_ARG_DST, reals}};
  scale(attributes, arguments, DNNL_ARG_SRC, tensor.scale * gain);
  offset(attributes, arguments, DNNL_ARG_SRC, tensor.offset);
  add(dnnl::reorder(codes, reals, attributes), arguments);
  return reals;
}

Runner Chain::runner() const {
  return [bound = bound_, steps = steps_, stream = dnnl::stream(engine())](const opsweep_call& call) mutable {
    for (const auto& [index, tensor] : bound)
      tensor.set_data_handle(index < 0 ? call.output.data : call.inputs[index].data);
    for (const auto& [primitive, arguments] : steps) primitive.execute(stream, arguments);
    stream.wait();
  };
}

}  // namespace opsweep::plugins::onednn
