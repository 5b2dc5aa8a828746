// What the references of products share: the steps from a row and a column of floats to a judged result.
#pragma once

#include <opsweep/ops/matmul.h>

#include "reference/clamp.h"
#include "reference/dot.h"
#include "reference/job.h"

namespace opsweep::reference {

inline std::size_t extent(const TensorInfo& tensor, std::size_t from_end) {
  return static_cast<std::size_t>(tensor.shape[tensor.shape.size() - 1 - from_end]);
}

/// Where a result goes.
struct Place {
  std::size_t index;
  std::size_t channel;
  bool padded;  ///< Its patch reaches outside the image.
};

/// Conv2d has the same fields for the steps after the sum.
inline Matmul steps_after_the_sum(const Job& job) { return job.problem().operation.as<Matmul>(); }

inline std::vector<double> biases_of(const Job& job) {
  std::vector<double> biases(extent(job.problem().output, 0));
  if (!steps_after_the_sum(job).bias) return biases;
  for (std::size_t channel = 0; channel < biases.size(); ++channel) biases[channel] = job.input(2).real(channel);
  return biases;
}

/// From a row and a column of floats to a result.
class FloatResults {
 public:
  using Factor = float;
  using Line = Factors;

  FloatResults(const Job& job, bool rows_in_memory_order)
      : model_(job.model()),
        clamp_(steps_after_the_sum(job).clamp),
        biases_(biases_of(job)),
        in_memory_order_(rows_in_memory_order),
        narrow_(job.problem().inputs[0].dtype != DataType::f32 && job.problem().inputs[1].dtype != DataType::f32) {
    const Arithmetic& arithmetic = model_.arithmetic;
    if (arithmetic.operands != Arithmetic::Operands::int8 && arithmetic.sums != Arithmetic::Sums::transformed) return;
    const Input input = job.input(0);
    const std::size_t count = job.problem().inputs[0].elements();
    for (std::size_t i = 0; i < count; ++i) spread_.add(input.real(i));
  }

  [[nodiscard]] Line row(std::span<const float> values) const {
    Line line = activations_as_declared(values, model_.arithmetic, spread_, in_memory_order_);
    line.narrow = narrow_;
    return line;
  }
  [[nodiscard]] Line column(std::span<const float> values) const {
    return weights_as_declared(values, model_.arithmetic);
  }

  [[nodiscard]] Bounded sum(const Line& row, const Line& column, std::size_t channel) const {
    return bounded_dot(row, column, biases_[channel], spread_, model_);
  }

  void emit(const Bounded& sum, std::size_t index, Emitter& out) const {
    std::isfinite(sum.error) ? clamp_.emit(out, index, sum.value, sum.error) : out.unjudged(index, clamp_(sum.value));
  }

  void emit(const Line& row, const Line& column, const Place& place, Emitter& out) const {
    Bounded result = sum(row, column, place.channel);
    // A kernel may skip the padding or multiply by it, and a non-finite weight tells the two apart.
    if (!column.finite && place.padded) result.error = HUGE_VAL;
    emit(result, place.index, out);
  }

 private:
  const ErrorModel& model_;
  RealClamp clamp_;
  std::vector<double> biases_;
  bool in_memory_order_;
  bool narrow_;
  Spread spread_;
};

}  // namespace opsweep::reference
