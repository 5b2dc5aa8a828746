#include "python/user_operator.h"

#include <filesystem>

#include "harness/cases/keys.h"
#include "python/reference_process.h"
#include "select/builtin_datasets.h"
#include "support/json.h"
#include "support/text.h"

namespace opsweep {
namespace {

struct UserOperator {
  std::string definition;  ///< Its file and line. Two kernel files may import the same operator.
  std::string file;
  std::shared_ptr<ReferenceProcess> reference;
};

std::map<std::string, UserOperator>& user_operators() {
  static std::map<std::string, UserOperator> by_name;
  return by_name;
}

/// A number times some named dimensions.
struct SizeProduct {
  explicit SizeProduct(const Json& json) : factor(json.at("factor")), dimensions(json.at("dimensions")) {}

  [[nodiscard]] std::int64_t in(const Params& params) const {
    std::int64_t product = factor;
    for (const std::string& name : dimensions) {
      const auto size = params.get<std::int64_t>(name);
      if (size < 1) throw InvalidArgument(fmt::format("{} is {}, but must be at least 1", name, size));
      if (__builtin_mul_overflow(product, size, &product)) throw InvalidArgument(name + " is too large");
    }
    return product;
  }

  std::int64_t factor;
  std::vector<std::string> dimensions;
};

struct UserInput {
  explicit UserInput(const Json& json) {
    for (const Json& size : json.at("shape")) shape.emplace_back(size);
    if (!json.at("below").is_null()) indices_below.emplace(json["below"]);
    if (!json.at("range").is_null()) range = {json["range"].at(0), json["range"].at(1)};
  }

  [[nodiscard]] TensorInfo describe(const Params& params) const {
    TensorInfo info{{}, indices_below ? DataType::s32 : datasets::main_tensor(params).dtype};
    for (const SizeProduct& size : shape) info.shape.push_back(size.in(params));
    return info;
  }

  void fill(HostTensor& tensor, const Params& params, Fill pattern) const {
    if (indices_below) {
      // Every fourth is the last index, where a tail goes wrong.
      const std::int64_t last = indices_below->in(params)-1;
      generate(tensor, pattern.threads, [&](std::size_t i) {
        return static_cast<double>(i % 4 == 1 ? last : pattern.random.integer(i, 0, last));
      });
      return;
    }
    // The other patterns leave their range.
    if (range) pattern = {.random = pattern.random, .range = range, .threads = pattern.threads};
    fill_tensor(tensor, pattern);
  }

  std::vector<SizeProduct> shape;
  std::optional<SizeProduct> indices_below;
  std::optional<Range> range;
};

/// Sets each dimension that is alone on an axis of one of the files.
void describe_user_files(const std::vector<UserInput>& inputs, Params& params, const std::vector<TensorInfo>& files) {
  for (std::size_t i = inputs.size(); i-- > 0;) {
    if (!inputs[i].indices_below) params.set("dtype", std::string(name_of(files.at(i).dtype)));
    for (std::size_t axis = 0; axis < std::min(inputs[i].shape.size(), files[i].shape.size()); ++axis) {
      const SizeProduct& size = inputs[i].shape[axis];
      if (size.dimensions.size() == 1) params.set(size.dimensions[0], files[i].shape[axis] / size.factor);
    }
  }
}

datasets::Recipe user_recipe(const Json& description) {
  const std::vector<UserInput> inputs(description.at("inputs").begin(), description.at("inputs").end());
  datasets::Recipe recipe{.has_shape = false, .default_fill_range = std::vector<float>{-4, 4}};
  for (const std::string name : description.at("dimensions"))
    recipe.keys.push_back(
        {name, ParamKind::integer, "A dimension (default: sizes at the edges of vectors and blocks)"});
  recipe.inputs = [inputs](const Params& params) {
    std::vector<TensorInfo> infos;
    infos.reserve(inputs.size());
    for (const UserInput& input : inputs) infos.push_back(input.describe(params));
    return infos;
  };
  recipe.describe_files = [inputs](Params& params, const std::vector<TensorInfo>& files) {
    describe_user_files(inputs, params, files);
  };
  recipe.fill = [inputs](const Params& params, const Fill& fill, std::vector<HostTensor>& tensors) {
    for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i].fill(tensors[i], params, fill.stream(i));
  };
  return recipe;
}

ParamSpec user_parameter(const Json& json) {
  const Json& value = json.at("default");
  const ParamKind kind = value.is_boolean()          ? ParamKind::boolean
                         : value.is_number_integer() ? ParamKind::integer
                         : json["choices"].empty()   ? ParamKind::real
                                                     : ParamKind::choice;
  ParamSpec spec{.name = json.at("name"), .kind = kind, .help = "A parameter", .choices = json.at("choices")};
  spec.default_value = Node(value, spec.name).value(spec);
  return spec;
}

}  // namespace

void register_user_operator(const PythonFile& file, const Json& description) {
  const std::string name = description.at("name");
  const auto earlier = user_operators().find(name);
  if (earlier != user_operators().end() && earlier->second.definition == description.at("place").get<std::string>())
    return;
  if (std::ranges::count(operators(), name, &OperatorInfo::name) > 0 || name == "custom")
    throw UsageError("there is an operator {} already; give the function another name", in_quotes(name));

  const auto reference = std::make_shared<ReferenceProcess>(file, name);
  CustomOperator custom{.info = {name, description.at("summary")},
                        .output = std::bind_front(&ReferenceProcess::output, reference)};
  for (const Json& input : description.at("inputs")) custom.info.inputs.push_back({input.at("name")});
  for (const Json& param : description.at("params")) custom.info.params.push_back(user_parameter(param));
  try {
    register_operator(std::move(custom), std::bind_front(&ReferenceProcess::compute, reference));
  } catch (const InvalidArgument& error) {
    throw UsageError("{}", error.what());
  }
  datasets::register_recipe(name, [recipe = user_recipe(description)] { return recipe; });
  register_dataset(name, [reference] { return reference->dataset(); });
  user_operators()[name] = {description.at("place"), std::filesystem::absolute(file.path()).lexically_normal(),
                            reference};

  const std::vector<std::string> keys = names_of(operator_keys(name).keys);
  for (const std::string& key : keys) {
    if (std::ranges::count(keys, key) > 1)
      throw UsageError("the name {} is taken; give the dimension or parameter another", in_quotes(key));
  }
}

std::string kind_of_bound(const std::string& op) {
  const auto found = user_operators().find(op);
  return found == user_operators().end() ? "" : found->second.reference->kind_of_bound();
}

std::string file_of_operator(const std::string& op) {
  const auto found = user_operators().find(op);
  return found == user_operators().end() ? "" : found->second.file;
}

}  // namespace opsweep
