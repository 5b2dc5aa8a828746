// One query of attention, with its bound. docs/operators/attention.md derives it.
//
// Each logit has an error, and so each weight exp(logit - max) has a relative one. A result can move by the weights'
// errors times the values, by the same errors in the total, by those of both accumulators, and by what rounding the
// weights to a narrow type does, as fused kernels do before they multiply.
#pragma once

#include <opsweep/ops/attention.h>

#include "reference/dot.h"

namespace opsweep::reference {

/// The keys and values in use of one head, as floats.
struct CacheHead {
  std::size_t depth;
  std::size_t value_depth;
  std::vector<float> keys{};
  std::vector<float> values{};
  std::vector<Factors> key_factors{};  ///< For each key, as `operands` rounds it.
  bool finite = true;
};

class AttentionRow {
 public:
  /// `narrowest` is the format of the tensor with the fewest bits.
  AttentionRow(const Attention& op, const CacheHead& cache, const FloatFormat& narrowest, const ErrorModel& model);

  /// Starts a query. It must outlive the calls of `see`.
  void start(std::span<const float> query);
  /// Adds a key that the query sees, with the mask's value for it.
  void see(std::size_t key, double mask);
  /// A result for each element of a value, valid until the next `start`.
  std::span<const Bounded> finish();

 private:
  struct Logit {
    std::size_t key;
    Bounded bounded;
  };

  /// Over the keys, for each element of a value, with v the value and w its weight.
  struct Sums {
    std::vector<double> value;      ///< w v
    std::vector<double> magnitude;  ///< w |v|
    std::vector<double> squares;    ///< (w v)^2
    std::vector<double> drift;      ///< |v| times the error of w
  };

  [[nodiscard]] Bounded dot_with(std::size_t key) const;
  [[nodiscard]] bool has_nan_input(std::size_t key) const;
  void weigh_values();
  [[nodiscard]] Bounded result(std::size_t column);

  const Attention& op_;
  const CacheHead& cache_;
  const ErrorModel& model_;
  ErrorModel in_float32_;  ///< For the logits and the total: a declared `sums` concerns the values alone.
  double scale_;
  bool narrow_;
  double weight_rounding_;  ///< Relative, of the weights and the values together.
  double smallest_weight_error_;

  Factors query_{{}};
  std::vector<Logit> logits_;
  std::vector<double> weights_;
  std::vector<double> column_;
  Sums sums_;
  Bounded total_{};
  std::vector<Bounded> results_;
};

}  // namespace opsweep::reference
