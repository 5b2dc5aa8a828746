#pragma once

#include "ops/definition.h"

namespace opsweep::ops {

/// Which element of an operand each element of the output reads.
struct Broadcast {
  /// Neighbouring dimensions that the operand has in full. Output element i adds i / below % size * stride.
  struct Run {
    std::size_t below;
    std::size_t size;
    std::size_t stride;
  };

  /// `operand` broadcasts to `output`.
  Broadcast(const Shape& operand, const Shape& output);

  /// One value for each position along `axis`.
  static Broadcast along(const Shape& output, std::size_t axis);

  [[nodiscard]] std::size_t index(std::size_t output_index) const;

  /// It has the output's own layout.
  [[nodiscard]] bool dense() const { return period == elements; }

  std::vector<Run> runs;  ///< Innermost first; at most max_rank / 2.
  std::size_t elements = 1;
  /// Each `span` outputs read the same `period` neighbours over and over.
  std::size_t period = 1;
  std::size_t span = 1;
};

}  // namespace opsweep::ops
