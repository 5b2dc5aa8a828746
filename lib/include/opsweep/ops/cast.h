#pragma once

#include <opsweep/operation.h>

namespace opsweep {

/// From one float type to another, to nearest with ties to even.
struct Cast {
  static constexpr std::string_view op_name = "cast";

  std::optional<DataType> out_dtype{};
  std::optional<bool> saturate{};

  void describe(auto& table) {
    table("out_dtype", out_dtype, "A float type");
    table("saturate", saturate, "8-bit outputs only: overflow gives the largest value; true by default");
  }
};

}  // namespace opsweep
