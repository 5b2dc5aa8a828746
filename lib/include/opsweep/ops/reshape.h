#pragma once

#include <opsweep/operation.h>

namespace opsweep {

/// The same elements, bit for bit, in another shape.
struct Reshape {
  static constexpr std::string_view op_name = "reshape";

  std::optional<Shape> out_shape{};

  void describe(auto& table) { table("out_shape", out_shape, "A shape with as many elements; flat by default"); }
};

}  // namespace opsweep
