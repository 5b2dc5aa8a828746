// How a case's keys become an operator's inputs. An operator that needs more than the defaults has a file in
// datasets/recipes.
#pragma once

#include <opsweep/arithmetic.h>
#include <opsweep/operation.h>

#include <map>

#include "harness/cases/fills.h"

namespace opsweep::datasets {

struct TensorKeys {
  std::optional<DataType> dtype;
  std::optional<Shape> shape;
  std::optional<Quantization> qinfo;

  void describe(auto& table) {
    table("dtype", dtype, "The type of the elements");
    table("shape", shape, "Dimensions as in NumPy, such as 8x1000");
    table("qinfo", qinfo, "SCALE:OFFSET of a quantized type");
  }
};

/// The tensor that `dtype`, `shape` and `qinfo` describe.
TensorInfo main_tensor(const Params& params);

/// Sets `dtype` and `shape`.
void describe_main_tensor(Params& params, const TensorInfo& tensor);

/// Each input gets the pattern, with draws of its own.
void fill_alike(const Params& params, Fill fill, std::vector<HostTensor>& inputs);

/// Random bytes, with many NaNs that have payloads, which arithmetic would change. It is the fill `bits`.
void fill_bits(HostTensor& tensor, const Random& random);

/// The defaults suit an operator whose inputs are all alike; NAME_shape and the like then change one.
struct Recipe {
  /// Keys of a sweep that are not parameters of the operator, such as a number of ROIs. See param_specs.
  std::vector<ParamSpec> keys{};
  /// If false, `keys` give the inputs' dimensions, and a case has neither `shape` nor `qinfo`.
  bool has_shape = true;
  /// Patterns that `fill` below knows, beside common_fills.
  std::vector<std::string> fills{};

  /// The `qinfo` of a quantized case that gives none. If it is empty, one is required.
  std::optional<Quantization> default_qinfo{};
  /// The `fill_range` of a case that gives none. If it is empty, the range depends on the type.
  std::optional<Value> default_fill_range{};
  /// Erases those of `keys` that do not apply to this case.
  std::function<void(Params& params)> drop_unused = [](Params& /*params*/) {};

  /// One description for each of inputs_of(operation). The case may be invalid: give what comes closest, and
  /// leave the rejection to `validate`.
  std::function<std::vector<TensorInfo>(const Params& params)> inputs{};

  /// For an input whose type has a key other than `dtype` or NAME_dtype: that key.
  std::map<std::string, std::string> type_keys{};

  /// The reverse, for tensors from files: sets the keys that describe them. What these keys cannot say
  /// becomes NAME_shape and NAME_dtype.
  std::function<void(Params& params, const std::vector<TensorInfo>& files)> describe_files =
      [](Params& params, const std::vector<TensorInfo>& files) { describe_main_tensor(params, files[0]); };

  /// Fills the inputs of a valid case. `params` holds every key, defaults included.
  std::function<void(const Params& params, Fill fill, std::vector<HostTensor>& inputs)> fill = fill_alike;

  /// For each probe of a valid case, the keys in which it differs. See harness/probes/probes.h.
  std::function<std::vector<Params>(const Params& params, const Arithmetic& arithmetic)> probes =
      [](const Params& /*params*/, const Arithmetic& /*arithmetic*/) { return std::vector<Params>{}; };
  /// If set, makes one term of the sums 0, in a case that has probes. `selftest` sees that this would be noticed.
  std::function<void(const Params& params, std::vector<HostTensor>& inputs)> lose_a_term{};
};

/// Gives the operator `op` a recipe, for as long as the program runs. It must come before the operator's first case.
struct Registration {
  Registration(const std::string& op, Recipe (*make)()) noexcept;
};

/// The same for an operator that is added at run time.
void register_recipe(const std::string& op, std::function<Recipe()> make);

/// The registered one, or the default.
Recipe recipe_of(const std::string& op);

}  // namespace opsweep::datasets
