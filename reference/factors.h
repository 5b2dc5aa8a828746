// The factors of a float product, and how far each may move when a kernel rounds it as `operands` declares.
#pragma once

#include <span>

#include "reference/error_model.h"

namespace opsweep::reference {

/// One side of a dot product: a row of activations, or a column of weights.
struct Factors {
  /// Exact ones. They must outlive this.
  explicit Factors(std::span<const float> given);

  std::span<const float> values;
  double quantum = HUGE_VAL;  ///< A power of two that each finite value is a multiple of.
  bool finite = true;
  bool narrow = false;  ///< Of a row: it and the weights are both narrower than float32, so tensor cores take them.

  /// For weights that are codes with scales, and otherwise empty: each value before it was rounded to a float, and its
  /// size, which counts both parts where a minimum is subtracted.
  std::span<const double> unrounded;
  std::span<const double> sizes;

  /// For each value, or empty if none moves: what rounding to nearest makes of it, and how far any sound rounding
  /// may move it. That is infinite where the format cannot hold it.
  std::vector<float> nearest;
  std::vector<double> reach;
};

/// What the bounds need of the whole tensor of activations, where its elements share a scale or are transformed.
struct Spread {
  void add(double x);

  double largest = 0;     ///< Absolute. Infinite if an element is not finite.
  double level = 0;       ///< The first value that is not 0.
  bool one_level = true;  ///< Every element is 0 or `level`.
};

Factors weights_as_declared(std::span<const float> values, const Arithmetic& arithmetic);

/// `in_memory_order` says that the values are neighbours in the tensor, so that int8's blocks are runs of them.
Factors activations_as_declared(std::span<const float> values, const Arithmetic& arithmetic, const Spread& tensor,
                                bool in_memory_order);

/// The relative error of one factor's rounding, or for int8 of its scale's.
double operand_rounding(const Arithmetic& arithmetic);

}  // namespace opsweep::reference
