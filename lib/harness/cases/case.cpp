#include "harness/cases/case.h"

#include <algorithm>

#include "harness/cases/view.h"
#include "support/text.h"
#include "support/usage_error.h"
#include "support/value_text.h"

namespace opsweep {
namespace {

Operation operation_of(const OperatorKeys& op, const Params& params) {
  Operation operation(op.name, {});
  for (const ParamSpec& spec : operator_info(op.name).params) {
    if (const Value* value = params.find(spec.name)) operation.params.set(spec.name, *value);
  }
  return operation;
}

void check_input_keys(const Params& params) {
  const auto misalign = params.get<std::int64_t>("misalign");
  if (misalign < 0 || misalign > 63) throw UsageError("misalign is {} (use 0 to 63)", misalign);
  const auto range = params.get_or<std::vector<float>>("fill_range", {0, 0});
  if (!std::isfinite(range[0]) || !std::isfinite(range[1]) || range[0] > range[1]) {
    throw UsageError("fill_range is {}:{}; it must be finite, with LOW at most HIGH", range[0], range[1]);
  }
}

/// A recipe may drop `qinfo`, as where scales are an input.
bool reads_qinfo(const OperatorKeys& op, Params params) {
  params.set("qinfo", Quantization{});
  op.recipe.drop_unused(params);
  return params.has("qinfo");
}

/// Fills in the defaults of the keys that are not the operator's own, and drops those that do not apply.
void settle_keys(const OperatorKeys& op, Params& params) {
  for (const char* key : {"dtype", "shape"}) {
    if (!params.has(key) && op.find(key) != nullptr) throw UsageError("{} needs a {}", op.name, key);
  }
  for (const ParamSpec& spec : op.keys) {
    if (spec.default_value && !params.has(spec.name)) params.set(spec.name, *spec.default_value);
  }
  if (!is_quantized(datasets::main_tensor(params).dtype) || !op.recipe.has_shape) {
    params.erase("qinfo");
  } else if (!params.has("qinfo") && reads_qinfo(op, params)) {
    if (!op.recipe.default_qinfo) {
      throw UsageError("{} on {} needs a qinfo (SCALE:OFFSET, such as 0.5:-10)", op.name,
                       params.get<std::string>("dtype"));
    }
    params.set("qinfo", *op.recipe.default_qinfo);
  }
  check_input_keys(params);
}

/// Applies NAME_shape, NAME_dtype and NAME_qinfo, and copies those that change something to `used`.
void apply_overrides(const OperatorKeys& op, const Params& params, const std::string& name, TensorInfo& tensor,
                     Params& used) {
  for (const std::string_view field : {"dtype", "shape", "qinfo"}) {
    const std::string key = name + "_" + std::string(field);
    const Value* value = params.find(key);
    if (value == nullptr || !op.is_override(key)) continue;
    const TensorInfo before = tensor;
    if (field == "dtype") tensor.dtype = datasets::main_tensor({{"dtype", *value}}).dtype;
    if (field == "shape") tensor.shape = params.get<Shape>(key);
    if (field == "qinfo") tensor.qinfo = params.get<Quantization>(key);
    if (tensor != before) used.set(key, *value);
  }
}

void lay_out(const Params& params, const TensorInfo& output, Case& valid) {
  const View view = detail::Field<View>::read(params, "view");
  const std::vector<InputSpec> specs = inputs_of(valid.operation);
  for (std::size_t i = 0; i < specs.size(); ++i) {
    valid.constant.push_back(specs[i].constant && params.get_or("constant_weights", true));
    valid.strides.push_back(strides_under(valid.constant[i] ? View::dense : view, valid.inputs[i]));
  }
  valid.strides.push_back(strides_under(view, output));
}

/// Describes the tensors and validates. Gives the operator's parameters that belong in the id.
Params resolve(const OperatorKeys& op, Params& params, Case& made, Params& overrides) {
  made.operation = operation_of(op, params);
  Params in_id = made.operation.params;
  try {
    op.recipe.drop_unused(params);
    made.inputs = op.recipe.inputs(params);
    // The recipe may have switched on an input that the types call for.
    const std::vector<InputSpec> specs = inputs_of(operation_of(op, params));
    for (std::size_t i = 0; i < specs.size(); ++i)
      apply_overrides(op, params, specs[i].name, made.inputs.at(i), overrides);
    in_id = without_defaults(made.operation, made.inputs).params;
    made.operation = with_defaults(made.operation, made.inputs);
    const TensorInfo right = validate(made.operation, made.inputs);
    apply_overrides(op, params, "out", made.output.emplace(right), overrides);
    if (made.output != right) validate(made.operation, made.inputs, made.output);
    lay_out(params, right, made);
  } catch (const InvalidArgument& error) {
    made.rejection = error.what();
    if (!made.rejection.starts_with(op.name + ":")) made.rejection.insert(0, op.name + ": ");
  }
  return in_id;
}

}  // namespace

std::uint64_t Case::bytes() const {
  std::uint64_t total = output ? output->bytes() : 0;
  for (const TensorInfo& input : inputs) total += input.bytes();
  return total;
}

PrepareOptions Case::layout() const {
  return {.input_strides = {strides.begin(), strides.end() - 1}, .output_strides = strides.back()};
}

Case make_case(const OperatorKeys& op, Params params) {
  settle_keys(op, params);
  Case made;
  Params overrides;
  const Params own_in_id = resolve(op, params, made, overrides);

  const std::vector<ParamSpec>& own = operator_info(op.name).params;
  made.id = op.name;
  for (const ParamSpec& spec : op.keys) {
    const bool is_own = std::ranges::find(own, spec.name, &ParamSpec::name) != own.end();
    const Value* value = is_own ? made.operation.params.find(spec.name) : params.find(spec.name);
    if (value == nullptr || (op.is_override(spec.name) && !overrides.has(spec.name))) continue;
    made.params.set(spec.name, *value);
    const bool default_qinfo = spec.name == "qinfo" && op.recipe.default_qinfo == std::get<Quantization>(*value);
    if (spec.default_value == *value || default_qinfo || (is_own && !own_in_id.has(spec.name))) continue;
    made.id.append("/").append(spec.name).append("=").append(to_string(*value, spec.kind));
  }
  made.name = made.id;
  return made;
}

Case make_case_for_files(const OperatorKeys& op, const Params& params, const std::vector<TensorInfo>& files) {
  Params described = params;
  op.recipe.describe_files(described, files);
  const std::vector<InputSpec> specs = inputs_of(operation_of(op, params));
  for (std::size_t i = 0; i < specs.size(); ++i) {
    if (op.is_override(specs[i].name + "_shape")) described.set(specs[i].name + "_shape", files.at(i).shape);
    if (op.is_override(specs[i].name + "_dtype"))
      described.set(specs[i].name + "_dtype", std::string(name_of(files.at(i).dtype)));
  }
  for (const Params::Entry& given : params) {
    const Value* found = described.find(given.name);
    if (found == nullptr || *found == given.value) continue;
    const ParamKind kind = op.key(given.name).kind;
    throw UsageError("{} is given as {}, but the files have {}", given.name, to_string(given.value, kind),
                     to_string(*found, kind));
  }

  Case made = make_case(op, described);
  for (std::size_t i = 0; i < specs.size() && made.rejection.empty(); ++i) {
    if (made.inputs[i].dtype == files[i].dtype && made.inputs[i].shape == files[i].shape) continue;
    made.rejection = fmt::format("{}: {} is {} {}, but must be {}", op.name, specs[i].name, name_of(files[i].dtype),
                                 to_string(files[i].shape), to_string(made.inputs[i]));
  }
  return made;
}

bool looks_like_case_id(std::string_view text) { return text.find('/') != std::string_view::npos; }

Case parse_case_id(std::string_view id) {
  const std::vector<std::string_view> parts = split(id, "/");
  const OperatorKeys& op = operator_keys(parts.front());
  Params params;
  for (std::size_t i = 1; i < parts.size(); ++i) {
    const std::size_t equals = parts[i].find('=');
    if (equals == std::string_view::npos) throw UsageError("{} in a case id is not KEY=VALUE", in_quotes(parts[i]));
    const ParamSpec& spec = op.key(parts[i].substr(0, equals));
    if (params.has(spec.name)) throw UsageError("the key {} is repeated", in_quotes(spec.name));
    // A slash with no key after it belongs to a fraction.
    std::string text(parts[i].substr(equals + 1));
    while (i + 1 < parts.size() && parts[i + 1].find('=') == std::string_view::npos)
      text.append("/").append(parts[++i]);
    params.set(spec.name, at_place(spec.name, [&] { return parse_value(text, spec); }));
  }
  return make_case(op, params);
}

std::vector<HostTensor> make_inputs(const Case& valid, std::uint64_t seed, int threads) {
  std::vector<HostTensor> tensors(valid.inputs.begin(), valid.inputs.end());
  Fill fill{.name = valid.params.get<std::string>("fill"),
            .random = Random(stable_hash(valid.id) ^ mix_bits(seed)),
            .threads = threads};
  if (valid.params.has("fill_range")) {
    const auto& range = valid.params.get<std::vector<float>>("fill_range");
    fill.range = {range[0], range[1]};
  }
  operator_keys(valid.operation.name).recipe.fill(valid.params, fill, tensors);
  return tensors;
}

}  // namespace opsweep
