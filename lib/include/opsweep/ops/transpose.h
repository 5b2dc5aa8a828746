#pragma once

#include <opsweep/operation.h>

namespace opsweep {

/// Reorders the dimensions, and keeps every bit.
struct Transpose {
  static constexpr std::string_view op_name = "transpose";

  std::optional<std::vector<int>> axes{};

  void describe(auto& table) {
    table("axes", axes, "The input's axis behind each of the output's; reversed by default");
  }
};

}  // namespace opsweep
