#pragma once

#include <opsweep/operation.h>

namespace opsweep {

/// The slices of `input` that `indices` picks, as NumPy's take. An index out of range gives zeros.
struct Gather {
  static constexpr std::string_view op_name = "gather";

  int axis = 0;

  void describe(auto& table) { table("axis", axis, "The axis that the indices count along"); }
};

}  // namespace opsweep
