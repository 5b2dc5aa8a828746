// How a case's keys become an operator's inputs. Each operator defines `Recipe datasets::NAME()`.
#pragma once

#include <opsweep/operation.h>

#include "datasets/core/fills.h"

namespace opsweep::datasets {

/// The tensor that `dtype`, `shape` and `qinfo` describe.
TensorInfo main_tensor(const Params& params);

/// Sets `dtype` and `shape`.
void describe_main_tensor(Params& params, const TensorInfo& tensor);

/// The defaults suit an operator with one input.
struct Recipe {
  /// Keys of a sweep that are not parameters of the operator, such as a number of ROIs. See param_specs.
  std::vector<ParamSpec> keys{};
  /// Patterns that `fill` below knows, beside common_fills.
  std::vector<std::string> fills{};

  /// The `qinfo` of a quantized case that gives none. If it is empty, one is required.
  std::optional<Quantization> default_qinfo{};
  /// Erases those of `keys` that do not apply to this case.
  void (*drop_unused)(Params& params) = [](Params& /*params*/) {};

  /// One description for each of inputs_of(operation). The case may be invalid: give what comes closest, and
  /// leave the rejection to `validate`.
  std::vector<TensorInfo> (*inputs)(const Params& params) = [](const Params& params) {
    return std::vector{main_tensor(params)};
  };

  /// The reverse, for tensors from files: sets the keys that describe them. What these keys cannot say
  /// becomes NAME_shape and NAME_dtype.
  void (*describe_files)(Params& params, const std::vector<TensorInfo>& files) =
      [](Params& params, const std::vector<TensorInfo>& files) { describe_main_tensor(params, files[0]); };

  /// Fills the inputs of a valid case. `params` holds every key, defaults included.
  void (*fill)(const Params& params, Fill fill, std::vector<HostTensor>& inputs) =
      [](const Params& /*params*/, Fill fill, std::vector<HostTensor>& inputs) { fill_tensor(inputs[0], fill); };
};

}  // namespace opsweep::datasets
