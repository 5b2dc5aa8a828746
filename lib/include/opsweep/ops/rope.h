#pragma once

#include <opsweep/operation.h>

namespace opsweep {

/// Rotary position embedding: turns pairs of elements of each head by angles that grow with the token's position.
/// The inputs are `input` [B, H, L, D] and `positions` [B, L], then `cos` and `sin` [P, R/2] if `tables`.
struct Rope {
  static constexpr std::string_view op_name = "rope";

  int rotary_dim = 0;
  bool interleaved = false;
  std::optional<float> base{};
  bool tables = false;

  void describe(auto& table) {
    table("rotary_dim", rotary_dim, "R, the elements of a head that are turned; 0 is all of them");
    table("interleaved", interleaved, "Pair m is elements 2m and 2m + 1, in place of m and m + R/2");
    table("base", base, "Without tables, pair m turns by position * base^(-2m/R); 10000 by default");
    table("tables", tables, "The inputs `cos` and `sin` have a row for each position");
  }
};

}  // namespace opsweep
