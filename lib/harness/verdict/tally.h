// Sets one output against the reference, block by block.
#pragma once

#include <opsweep/reference.h>

#include <algorithm>
#include <cmath>

#include "harness/verdict/result.h"

namespace opsweep {

/// The smallest and the largest of some values.
struct Extent {
  double low = HUGE_VAL;
  double high = -HUGE_VAL;

  void add(double value) { merge({value, value}); }
  void merge(const Extent& other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
  }
  [[nodiscard]] bool single() const { return low == high; }
};

/// What the wrong elements have in common.
struct WrongElements {
  struct Example {
    Expected expected;
    double got;
  };

  std::uint64_t count = 0;
  std::vector<Example> first;    ///< By index.
  std::vector<Extent> position;  ///< Along each axis.
  Extent got;
  Extent steps;   ///< From the rounded expected value.
  Extent factor;  ///< got / expected
  std::uint64_t nans = 0;
  std::uint64_t missed_nans = 0;
  std::uint64_t wrapped = 0;
};

class Tally {
 public:
  void add(const ReferenceBlock& block, const TensorInfo& output, const void* data);
  void merge(const Tally& other);

  [[nodiscard]] std::uint64_t judged() const { return judged_; }
  [[nodiscard]] const WrongElements& wrong() const { return wrong_; }
  [[nodiscard]] ErrorStats stats(const Shape& shape) const;

  /// Whether one value in every element would pass.
  [[nodiscard]] bool passes_a_constant() const {
    return constant_.low <= constant_.high && (nans_expected_ == 0 || nans_expected_ == judged_);
  }

 private:
  void add_wrong(const Expected& expected, double got, const TensorInfo& output);

  std::uint64_t judged_ = 0;
  std::uint64_t nans_expected_ = 0;
  std::uint64_t finite_ = 0;
  double worst_ratio_ = 0;
  double max_abs_ = 0;
  double signed_sum_ = 0;
  Extent constant_{-HUGE_VAL, HUGE_VAL};
  WrongElements wrong_;
};

Shape index_in(const Shape& shape, std::size_t flat);

/// As [3, 0, 17].
std::string spelled_index(const Shape& shape, std::size_t flat);

}  // namespace opsweep
