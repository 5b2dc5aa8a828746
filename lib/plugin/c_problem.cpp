#include "plugin/c_problem.h"

namespace opsweep::plugin {
namespace {

static_assert(static_cast<int>(DataType::uint4) == OPSWEEP_UINT4, "plugin.h numbers the types as DataType does");

struct Numbers {
  using List = std::vector<double>;
  List operator()(const std::string& /*choice*/) const { return {}; }
  List operator()(const Quantization& qinfo) const { return {qinfo.scale, static_cast<double>(qinfo.offset)}; }
  List operator()(const Shape& items) const { return {items.begin(), items.end()}; }
  List operator()(const std::vector<float>& items) const { return {items.begin(), items.end()}; }
  List operator()(auto number) const { return {static_cast<double>(number)}; }
};

}  // namespace

CProblem::CProblem(Problem problem, std::string variant, const opsweep_problem& setting)
    : problem_(std::move(problem)), described_(setting) {
  const Operation& operation = problem_.operation;
  for (const ParamSpec& spec : operator_info(operation.name).params) {
    const Value* value = operation.params.find(spec.name);
    if (value == nullptr) continue;
    const std::vector<double>& numbers = numbers_.emplace_back(std::visit(Numbers{}, *value));
    params_.push_back({spec.name.c_str(), texts_.emplace_back(to_string(*value, spec.kind)).c_str(), numbers.data(),
                       static_cast<std::int32_t>(numbers.size())});
    param_list_.push_back(&params_.back());
  }
  const std::vector<InputSpec> inputs = inputs_of(operation);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    input_list_.push_back(describe(inputs[i].name, i, problem_.constants[i]));
  }
  described_.op = operation.name.c_str();
  described_.params = param_list_.data();
  described_.param_count = static_cast<std::int32_t>(param_list_.size());
  described_.inputs = input_list_.data();
  described_.input_count = static_cast<std::int32_t>(input_list_.size());
  described_.output = describe("output", inputs.size(), nullptr);
  described_.variant = texts_.emplace_back(std::move(variant)).c_str();
  described_.allowed_arithmetic = texts_.emplace_back(to_string(problem_.allowed)).c_str();
}

const opsweep_tensor* CProblem::describe(const std::string& name, std::size_t index, const void* constant) {
  const TensorInfo& info = problem_.tensor(index);
  const Quantization qinfo = is_quantized(info.dtype) ? info.qinfo : Quantization{};
  tensors_.push_back({texts_.emplace_back(name).c_str(), static_cast<std::int32_t>(info.dtype),
                      static_cast<std::int32_t>(info.shape.size()), info.shape.data(),
                      static_cast<std::int64_t>(info.elements()), qinfo.scale, qinfo.offset, constant,
                      strides_.emplace_back(problem_.strides_of(index)).data()});
  return &tensors_.back();
}

}  // namespace opsweep::plugin
