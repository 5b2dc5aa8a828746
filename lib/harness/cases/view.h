// The case key `view`: how a kernel's tensors lie in memory. Inputs, references and files are always dense.
#pragma once

#include <opsweep/tensor_info.h>

namespace opsweep {

enum class View { dense, padded, transposed };

constexpr std::array<std::string_view, 3> choice_names(View /*tag*/) { return {"dense", "padded", "transposed"}; }

/// None where the view changes nothing: in fewer than two dimensions, and for a transposed type with blocks.
Strides strides_under(View view, const TensorInfo& tensor);

}  // namespace opsweep
