#include "harness/runner/spelled_case.h"

#include "support/text.h"

namespace opsweep {
namespace {

struct ValueSpeller {
  Json operator()(float real) const { return {{"real", to_string(real, ParamKind::real)}}; }
  Json operator()(const Quantization& qinfo) const {
    return {{"scale", (*this)(qinfo.scale)}, {"offset", qinfo.offset}};
  }
  Json operator()(const std::vector<float>& reals) const {
    Json list = Json::array();
    for (const float real : reals) list.push_back((*this)(real));
    return list;
  }
  Json operator()(const auto& plain) const { return plain; }
};

Json spelled_tensor(const std::string& name, const TensorInfo& info, Strides strides, bool constant) {
  Shape stored = info.shape;
  if (strides.empty()) strides = dense_strides(info.shape);
  if (const TypeTraits& type = traits_of(info.dtype); type.block_elements > 1) {
    const auto to_bytes = [&](std::int64_t& elements) {
      elements = static_cast<std::int64_t>(static_cast<std::size_t>(elements) / type.block_elements * type.block_bytes);
    };
    to_bytes(stored.back());
    std::for_each(strides.begin(), strides.end() - 1, to_bytes);
  }
  return {{"name", name},         {"dtype", name_of(info.dtype)},
          {"shape", info.shape},  {"qinfo", is_quantized(info.dtype) ? ValueSpeller{}(info.qinfo) : Json()},
          {"constant", constant}, {"stored_shape", stored},
          {"strides", strides}};
}

/// Adds NAME_dtype and NAME_qinfo where the id sets them for this input, and they are not the first input's.
void add_changed_keys(const Case& valid, const std::string& name, std::size_t index,
                      std::vector<std::string>& changed) {
  const auto is_in_id = [&](const std::string& key) { return valid.id.find("/" + key + "=") != std::string::npos; };
  const auto& type_keys = operator_keys(valid.operation.name).recipe.type_keys;
  const auto own_key = type_keys.find(name);
  const bool type_is_set = is_in_id(name + "_dtype") || (own_key != type_keys.end() && is_in_id(own_key->second));
  if (type_is_set && valid.inputs[index].dtype != valid.inputs[0].dtype) changed.push_back(name + "_dtype");
  if (is_in_id(name + "_qinfo")) changed.push_back(name + "_qinfo");
}

}  // namespace

Json spelled_params(const Params& params) {
  Json object = Json::object();
  for (const Params::Entry& entry : params) object[entry.name] = std::visit(ValueSpeller{}, entry.value);
  return object;
}

Json spelled_case(const Case& valid) {
  std::vector<std::string> changed = names_of(without_defaults(valid.operation, valid.inputs).params);
  Json tensors = Json::array();
  const std::vector<InputSpec> specs = inputs_of(valid.operation);
  for (std::size_t i = 0; i < specs.size(); ++i) {
    if (i > 0) add_changed_keys(valid, specs[i].name, i, changed);
    tensors.push_back(spelled_tensor(specs[i].name, valid.inputs[i], valid.strides[i], valid.constant[i]));
    tensors.back()["enabled_by"] = specs[i].enabled_by;
  }
  // A name such as `bias` then stands for the input, and not for the parameter that asks for it.
  Params params = valid.operation.params;
  for (const InputSpec& input : operator_info(valid.operation.name).inputs) params.erase(input.name);
  tensors.push_back(spelled_tensor("out", validate(valid.operation, valid.inputs), valid.strides.back(), false));
  return {{"op", valid.operation.name}, {"params", spelled_params(params)}, {"changed", changed}, {"tensors", tensors}};
}

}  // namespace opsweep
