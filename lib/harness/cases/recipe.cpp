#include "harness/cases/recipe.h"

#include <map>

namespace opsweep::datasets {
namespace {

std::map<std::string, std::function<Recipe()>>& registered_recipes() {
  static std::map<std::string, std::function<Recipe()>> recipes;
  return recipes;
}

}  // namespace

TensorInfo main_tensor(const Params& params) {
  const auto keys = from_params<TensorKeys>(params);
  return {keys.shape.value_or(Shape{}), keys.dtype.value_or(DataType::f32), keys.qinfo.value_or(Quantization{})};
}

void describe_main_tensor(Params& params, const TensorInfo& tensor) {
  params.set("dtype", std::string(name_of(tensor.dtype)));
  params.set("shape", tensor.shape);
}

void fill_alike(const Params& /*params*/, Fill fill, std::vector<HostTensor>& inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) fill_tensor(inputs[i], i == 0 ? fill : fill.stream(i));
}

void fill_bits(HostTensor& tensor, const Random& random) {
  // Every fourth word gets an exponent of all ones. In a block format that could be the scale of every block.
  constexpr std::array<std::uint64_t, 4> exponent{0, 0, 0x80, 0x7F};
  const bool plain = !is_block_format(tensor.info().dtype);
  const std::span<std::byte> bytes = tensor.bytes();
  for (std::size_t i = 0; i < bytes.size(); ++i)
    bytes[i] = static_cast<std::byte>(random.bits(i) | (plain && i / 4 % 4 == 0 ? exponent.at(i % 4) : 0));
}

Registration::Registration(const std::string& op, Recipe (*make)()) noexcept { register_recipe(op, make); }

void register_recipe(const std::string& op, std::function<Recipe()> make) {
  registered_recipes()[op] = std::move(make);
}

Recipe recipe_of(const std::string& op) {
  const auto found = registered_recipes().find(op);
  Recipe recipe = found == registered_recipes().end() ? Recipe{} : found->second();
  if (!recipe.inputs) {
    recipe.inputs = [op](const Params& params) {
      return std::vector(inputs_of({op, params}).size(), main_tensor(params));
    };
  }
  return recipe;
}

}  // namespace opsweep::datasets
