#include "faults/scene.h"

#include <opsweep/element.h>
#include <opsweep/reference.h>

namespace opsweep::plugins {
namespace {

constexpr std::size_t vector_lanes = 16;

const Backend& cpu() {
  static const Backend backend = Backend::open("cpu");
  return backend;
}

TensorInfo info_of(const opsweep_tensor& tensor) {
  return {shape_of(tensor), static_cast<DataType>(tensor.dtype), {tensor.scale, tensor.offset}};
}

Value value_of(const opsweep_param& param, ParamKind kind) {
  const double* numbers = param.numbers;
  switch (kind) {
    case ParamKind::boolean: return numbers[0] != 0;
    case ParamKind::integer: return static_cast<std::int64_t>(numbers[0]);
    case ParamKind::real: return static_cast<float>(numbers[0]);
    case ParamKind::choice: return std::string(param.text);
    case ParamKind::reals: return std::vector<float>(numbers, numbers + param.count);
    case ParamKind::quantization:
      return Quantization{static_cast<float>(numbers[0]), static_cast<std::int32_t>(numbers[1])};
    default: return Shape(numbers, numbers + param.count);
  }
}

/// A tensor of the call, where it lies.
Tensor wrap(const opsweep_tensor& tensor, void* data) {
  const Strides strides(tensor.strides, tensor.strides + tensor.rank);
  const auto extent = static_cast<std::int64_t>(extent_bytes(info_of(tensor), strides));
  return cpu().wrap({{extent}, DataType::qasymm8}, data).strided_view(info_of(tensor), strides);
}

Operand load(const Tensor& tensor) {
  const TensorInfo& info = tensor.info();
  const std::vector<std::uint8_t> bytes = tensor.download<std::uint8_t>();
  const void* data = bytes.data();
  Operand operand{info, Values(info.elements())};
  if (is_block_format(info.dtype)) operand.blocks = bytes;
  for (std::size_t i = 0; i < operand.values.size(); ++i) operand.values[i] = load_element(info.dtype, data, i);
  return operand;
}

/// Inputs as a backend takes them.
struct Stored {
  explicit Stored(const std::vector<Operand>& inputs) {
    for (const Operand& input : inputs) {
      const Tensor& tensor = tensors.emplace_back(cpu().allocate(infos.emplace_back(input.info)));
      if (!input.blocks.empty()) tensor.write(std::as_bytes(std::span(input.blocks)));
      for (std::size_t i = 0; input.blocks.empty() && i < input.values.size(); ++i)
        store_element(input.info.dtype, tensor.handle(), i, input.values[i]);
      data.push_back(tensor.handle());
    }
  }

  std::vector<TensorInfo> infos;
  std::vector<Tensor> tensors;
  std::vector<const void*> data;
};

}  // namespace

double Operand::lowest() const { return is_float(info.dtype) ? -HUGE_VAL : code_range(info.dtype).lowest; }

void Operand::for_rows(const std::function<void(std::span<double>)>& visit) {
  for (std::size_t start = 0; start < values.size(); start += row_length()) visit({&values[start], row_length()});
}

void Operand::decode() {
  Scene::only_if(is_block_format(info.dtype));
  info.dtype = DataType::f32;
  blocks.clear();
}

void Operand::map(const std::function<double(double)>& change) {
  std::ranges::transform(values, values.begin(), change);
}

void Operand::pad_rows(std::size_t lanes, double spare) {
  const std::size_t added = (lanes - row_length() % lanes) % lanes;
  Values padded;
  for_rows([&](std::span<double> row) {
    padded.insert(padded.end(), row.begin(), row.end());
    padded.insert(padded.end(), added, spare);
  });
  info.shape.back() += static_cast<std::int64_t>(added);
  values = padded;
}

Operand Variation::compute() const {
  const Stored stored(inputs);
  const PreparedOperator prepared = cpu().prepare(operation, stored.infos);
  const Tensor output = cpu().allocate(prepared.output_info());
  prepared.run(stored.tensors, output);
  return load(output);
}

Values Variation::unrounded() const {
  const Stored stored(inputs);
  Values values(validate(operation, stored.infos).elements());
  compute_reference(operation, stored.infos, stored.data, [&](const ReferenceBlock& block) {
    for (const Expected& element : block.elements) values[element.index] = element.value;
  });
  return values;
}

Values Variation::rounded_down() const {
  Values codes = unrounded();
  for (double& code : codes) code = std::floor(code);
  return codes;
}

Operand& Variation::input(std::string_view name) {
  const std::vector<InputSpec> specs = inputs_of(operation);
  const auto found = std::ranges::find(specs, name, &InputSpec::name);
  Scene::only_if(found != specs.end());
  return inputs[static_cast<std::size_t>(found - specs.begin())];
}

Scene::Scene(const Problem& given, const opsweep_call& given_call, std::size_t run_number)
    : problem(given), call(given_call), run(run_number) {
  operation.name = problem.op;
  for (const ParamSpec& spec : operator_info(problem.op).params) {
    if (const opsweep_param* param = opsweep_find_param(&problem.raw, spec.name.c_str()))
      set(spec.name, value_of(*param, spec.kind));
  }
  std::vector<TensorInfo> infos;
  std::vector<Tensor> tensors;
  const Tensor output = wrap(problem.output, call.output.data);
  PrepareOptions layout{.output_strides = output.strides()};
  for (int i = 0; i < problem.raw.input_count; ++i) {
    const Tensor& tensor = tensors.emplace_back(wrap(*problem.raw.inputs[i], call.inputs[i].data));
    inputs.push_back(load(tensor));
    infos.push_back(tensor.info());
    layout.input_strides.push_back(tensor.strides());
  }
  before_ = output.download<std::byte>();
  cpu().prepare(operation, infos, layout).run(tensors, output);
  right = load(output);
}

void Scene::only_if(bool applies) {
  if (!applies) throw InvalidArgument("the fault does not touch this case");
}

void Scene::only_along_last_axis() const {
  const std::vector<int> axes = problem.tuple<int>(problem.has("axes") ? "axes" : "axis");
  only_if(axes.size() == 1 && problem.axis(axes[0]) == problem.input.rank - 1);
}

Where Scene::row_tails() const {
  return [length = right.row_length()](std::size_t i) {
    return length > vector_lanes && i % length >= length / vector_lanes * vector_lanes;
  };
}

Where Scene::tail() const {
  return [count = right.values.size()](std::size_t i) {
    return count > vector_lanes && i >= count / vector_lanes * vector_lanes;
  };
}

void Scene::write(std::size_t index, double value) const {
  store_element(right.info.dtype, call.output.data, place_of(index), value);
}

std::size_t Scene::place_of(std::size_t index) const {
  std::size_t place = 0;
  for (int d = problem.output.rank; d-- > 0; index /= static_cast<std::size_t>(problem.output.shape[d]))
    place +=
        index % static_cast<std::size_t>(problem.output.shape[d]) * static_cast<std::size_t>(problem.output.strides[d]);
  return place;
}

void Scene::ignore_strides(std::size_t input) {
  inputs.at(input) = load(cpu().wrap(inputs[input].info, call.inputs[input].data));
  recompute();
}

void Scene::spoil(const std::function<double(std::size_t, double)>& value) const {
  for (std::size_t i = 0; i < right.values.size(); ++i) {
    // An element that is right keeps its bits, a NaN's payload too.
    const double wrong = value(i, right.values[i]);
    if (wrong != right.values[i] && !(std::isnan(wrong) && std::isnan(right.values[i]))) write(i, wrong);
  }
}

void Scene::spoil(const Values& wrong, const Where& where) const {
  only_if(wrong.size() == right.values.size());
  spoil([&](std::size_t i, double value) { return !where || where(i) ? wrong[i] : value; });
}

void Scene::unwrite(const Where& where) const {
  const std::size_t size = size_of(right.info.dtype);
  for (std::size_t byte = 0; byte < before_.size(); ++byte) {
    if (where(byte / size))
      static_cast<std::byte*>(call.output.data)[place_of(byte / size) * size + byte % size] = before_[byte];
  }
}

}  // namespace opsweep::plugins
