// rms_norm and layer_norm. The errors of a line's mean and of its mean square are those of sums in any order, and each
// result's bound is how far it moves when they do. docs/operators/norms.md has the formulas.
#include <opsweep/ops/norm.h>

#include "core/axis.h"
#include "reference/job.h"
#include "reference/subnormal.h"
#include "reference/sums.h"

namespace opsweep::reference {
namespace {

/// The mean of the values, as a kernel sums them and then divides.
Bounded mean_of(std::span<const double> values, const ErrorModel& model) {
  Terms terms;
  for (const double value : values) terms.add(value);
  const auto count = static_cast<double>(values.size());
  const double error = accumulator_error(terms, values, model) + 5 * model.rounding * std::abs(terms.value);
  const bool in_range = terms.magnitude + error <= model.largest;
  return {terms.value / count, in_range ? error / count + model.floor : HUGE_VAL};
}

/// What every result of one line needs.
class NormalizedLine {
 public:
  NormalizedLine(std::span<const double> x, bool centred, double epsilon, const ErrorModel& model) : model_(model) {
    if (centred) mean_ = mean_of(x, model);
    std::vector<double> squares(x.size());
    std::ranges::transform(x, squares.begin(), [&](double one) { return (one - mean_.value) * (one - mean_.value); });
    const Bounded variance = mean_of(squares, model);
    // Two passes add only the square of the mean's error. Welford's running mean also multiplies it by each distance,
    // and those products add up as a random walk does.
    const double walk = std::min(1.0, 4 / std::sqrt(static_cast<double>(x.size())));
    const double shift = mean_.error * (mean_.error + 2 * walk * std::sqrt(variance.value));
    const double total = variance.value + epsilon;
    const double error = variance.error + shift + 3 * model.rounding * total + model.floor;
    factor_ = 1 / std::sqrt(total);
    // However little is left of the variance, a sound kernel's is never negative.
    const double least = std::max(total - error, flushed(epsilon));
    largest_factor_ = std::isfinite(error) ? (1 + model.formula) / std::sqrt(least) : HUGE_VAL;
  }

  /// (x - mean) / sqrt(variance + epsilon)
  [[nodiscard]] Bounded operator()(double x) const {
    const double distance = x - mean_.value;
    const double value = distance * factor_;
    const double error = (std::abs(distance) + mean_.error + model_.floor) * largest_factor_ - std::abs(value);
    return {value, after_a_step(value, error, model_)};
  }

 private:
  const ErrorModel& model_;
  Bounded mean_{0, 0};
  double factor_;
  double largest_factor_;
};

void normalize(const Job& job, bool centred) {
  const ErrorModel& model = job.model();
  const auto op = job.problem().operation.as<LayerNorm>();  // RmsNorm has a subset of its fields.
  const Shape& shape = job.problem().output.shape;
  const std::size_t axis = axis_index(op.axis, shape);
  const auto length = static_cast<std::size_t>(shape[axis] * dense_strides(shape)[axis]);
  std::vector<double> weights(length, 1);
  std::vector<double> biases(length, 0);
  for (std::size_t i = 0; i < length; ++i) {
    if (op.weighted) weights[i] = job.input(1).real(i);
    if (op.bias) biases[i] = job.input(op.weighted ? 2 : 1).real(i);
  }

  const Input input = job.input(0);
  job.for_each(job.problem().output.elements() / length, [&](std::size_t line, Emitter& out) {
    std::vector<double> x(length);
    for (std::size_t i = 0; i < length; ++i) x[i] = input.real(line * length + i);
    const NormalizedLine normalized(x, centred, op.epsilon, model);
    const bool finite = std::ranges::all_of(x, [](double one) { return std::isfinite(one); });
    for (std::size_t i = 0; i < length; ++i) {
      const Bounded unit = normalized(x[i]);
      const double scaled = unit.value * weights[i];
      const double r = scaled + biases[i];
      double error = std::abs(weights[i]) * (unit.error + model.floor) + model.floor * std::abs(unit.value);
      if (op.bias) error = after_a_step(scaled, error, model) + 3 * model.rounding * std::abs(biases[i]);
      error += 2 * model.rounding * std::abs(scaled);
      // All sound kernels agree on the NaNs of a line that is not finite, but not on the zeros beside an infinity.
      const bool judged = finite ? std::isfinite(error) : model.judges_special() && std::isnan(unit.value);
      judged ? out.real(line * length + i, r, error) : out.unjudged(line * length + i, r);
    }
  });
}

}  // namespace

void rms_norm(const Job& job) { normalize(job, false); }
void layer_norm(const Job& job) { normalize(job, true); }

}  // namespace opsweep::reference
